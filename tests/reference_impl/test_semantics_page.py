import doctest
import re
from pathlib import Path

from reference_impl.errors import Why

PAGE = (Path(__file__).parents[2] / "docs" / "semantics.md").read_text(encoding="utf-8")


def test_the_examples_run():
    examples = "\n".join(re.findall(r"```pycon\n(.*?)```", PAGE, re.DOTALL))
    test = doctest.DocTestParser().get_doctest(examples, {}, "semantics.md", None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test)
    assert attempted
    assert not failed


def test_each_unspecified_class_is_listed():
    assert re.findall(r"^\| `([A-Z_]{4,})` \|", PAGE, re.MULTILINE) == [why.name for why in Why]
