"""A program survives JSON and Python unchanged, and broken input only ever gives BadInput."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.explain import explain
from stridecheck.reference_impl.program import Const, Program, Ref, Step
from stridecheck.reference_impl.program.dry_run import check_runnable
from stridecheck.reference_impl.program.load import load_case
from stridecheck.reference_impl.program.parser import parse
from stridecheck.reference_impl.program.printer import to_python
from stridecheck.reference_impl.program.stored import from_json, to_json
from stridecheck.reference_impl.registry import OPS, Form
from stridecheck.strategies.arguments import GENERATORS
from stridecheck.strategies.choices import seeded
from stridecheck.strategies.generate import generate
from stridecheck.strategies.vocabulary import Vocabulary

LONG = (pytest.mark.slow, pytest.mark.release)
FIXTURE = Path(__file__).parents[1] / "fixtures" / "case-format-1.json"
FIXTURE_SOURCE = """\
import torch

s = torch.arange(12, dtype=torch.float32)
x = s.view((3, 4))
y = x.T


def program(a):
    b = a[None, ..., 1::2]
    [c] = b.unbind(0)
    try:
        a.view(5)
    except Exception:
        pass
    c += 1
    z = torch.tensor([complex(1.0, -0.0), float("-inf"), True, 1, -0.0])
    return c, z


program(x)
program(y)
"""


def generated(seed):
    return generate(
        seeded(f"formats {seed}"), Vocabulary(tuple(op for op in GENERATORS if op in OPS))
    )[0]


def variations(program):
    """The program, and those that reduction or a whole-program target might make of it."""
    unguarded = tuple(step._replace(guarded=False) for step in program.body)
    named = tuple(name for step in program.body for name in step.results)
    yield program
    if any(step.guarded for step in program.body):
        yield replace(program, body=unguarded)
    yield replace(program, returns=named[-2:], calls=program.calls * 2)


def assert_survives(program):
    # repr tells True from 1, and -0.0 from 0.0.
    assert repr(from_json(json.loads(json.dumps(to_json(program), allow_nan=False)))) == repr(
        program
    )
    assert repr(parse(to_python(program))) == repr(program), to_python(program)


@pytest.mark.parametrize("seeds", [range(250), pytest.param(range(250, 10_000), marks=LONG)])
def test_generated_programs_survive_both_formats(seeds):
    for program in map(generated, seeds):
        check_runnable(program)
        for variation in variations(program):
            assert_survives(variation)


def test_format_1_stays_readable():
    [program] = load_case(FIXTURE).programs
    assert to_python(program) == FIXTURE_SOURCE
    assert_survives(program)


@pytest.mark.parametrize(
    "value",
    [
        *(True, 1, 1.0, -0.0, 1e300, float("inf"), float("nan"), complex(-0.0, float("inf"))),
        *(None, ..., (), [], (1,), ([1], (2, [3])), slice(None), slice(1, -1, 2), -(2**63)),
        *(Const("bool"), 'it\'s "text"\n'),
    ],
    ids=repr,
)
def test_every_kind_of_argument_survives(value):
    x = Step("zeros", Form.FUNCTION, (2,), (), "x")
    refused = Step("view", Form.METHOD, (Ref("x"), 3))
    uses = [
        Step("getitem", Form.OPERATOR, (Ref("x"), value)),
        Step("add", Form.OPERATOR, (value, Ref("x"))),
        Step("fill_", Form.METHOD, (Ref("x"),), (("value", value),)),
    ]
    assert_survives(Program(body=(x, refused, *uses)))


def stored(**changes):
    first = {"op": "arange", "form": "function", "args": [4], "result": "x"}
    return {"format": 1, "body": [first, {"op": "t", "form": "method", "args": ["x"]} | changes]}


def nested(depth):
    return [nested(depth - 1)] if depth else 1


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], 'needs a "format"'),
        ({"format": 3}, "has format 3.*upgrade"),
        ({"format": 1}, "body must be an array"),
        (stored() | {"calls": []}, "never called"),
        (stored() | {"params": ["p"]}, "0 inputs for 1 params"),
        (stored() | {"returns": ["y"]}, "'y' is used before it is bound"),
        (stored(op="tranpose"), "body step 2: unknown op 'tranpose'; did you mean 'transpose'"),
        (stored(form="attribute"), "t has no attribute form"),
        (stored(reslt="y"), "did you mean 'result'"),
        (stored(result="x"), "bound twice"),
        (stored(result="torch"), "cannot be the name"),
        (stored(result="__builtins__"), "cannot be the name"),
        (stored(result="y = print(1); z"), "cannot be the name"),
        (stored(kwargs={"a=print(1), b": 1}), "cannot be the name of a keyword"),
        (stored(args=["x", "torch.load"]), "unknown dtype"),
        (stored(args=[3]), "needs a variable"),
        (stored(args=["x", {"slice": ["x", 1, 1]}]), "bounds of a slice"),
        (stored(args=["x", nested(40)]), "nested deeper"),
        (stored(args=["x", 2**200]), "past the limit"),
        (stored(op="add", form="operator"), "takes 2 operands"),
        (stored(op="add_", form="operator", args=["x", 1], result="y"), "no result to name"),
        (stored(op="unbind", result="y"), "name each"),
        (stored(op="view", args=["x", 4], kwargs={"sise": 1}), "keyword"),
        (stored(op="repeat", args=["x", 10**9]), "past the limit of 10,000,000"),
        (stored(op="t", form="function", args=[3]), "do not fit t"),
    ],
)
def test_a_bad_stored_case_is_refused(tmp_path, data, message):
    path = tmp_path / "case.json"
    path.write_text(json.dumps(data))
    with pytest.raises(BadInput, match=f"case.json: .*{message}"):
        load_case(path).programs[0]


PYTHON_SCRAPS = (
    *"()[],.:=*-@\n\t#'",
    *("x", "None", "torch", "-1", "0", "1.5", "9" * 30, "...", "'a'", "[]", "()", "True", "print"),
    *(
        ".shape",
        ".size()",
        "[0]",
        "lambda",
        "return",
        "torch.compile",
        "randn",
        "len",
        "```",
        ">>>",
    ),
)
JSON_SCRAPS = (*"{}[],", "null", "true", "-1", "1.5", "1e999", "[]", "{}", '"x"', '"view"', '"..."')


def damaged(text, scraps, random):
    tokens = re.findall(r'"[^"]*"|\w+|\s+|.', text)
    for _ in range(random.randint(1, 2)):
        at = random.randrange(len(tokens))
        new = random.choice([random.choice(scraps), random.choice(tokens), ""])
        tokens[at] = random.choice([new, new, tokens[at] + new])
    return "".join(tokens)


@pytest.mark.parametrize("seeds", [range(60), pytest.param(range(60, 3000), marks=LONG)])
def test_broken_input_loads_or_gets_one_message(tmp_path, seeds):
    refused = 0
    for seed in seeds:
        program, random = generated(seed), Random(seed)
        whole_source, whole_data = to_python(program), json.dumps(to_json(program))
        for _ in range(8):
            source = damaged(whole_source, PYTHON_SCRAPS, random)
            data = damaged(whole_data, JSON_SCRAPS, random)
            with suppress(BadInput):
                str(explain(source))
            for name, text in (("case.py", source), ("case.json", data)):
                (tmp_path / name).write_text(text)
                try:
                    loaded = load_case(tmp_path / name).programs[0]
                except BadInput as error:
                    refused += 1
                    assert re.fullmatch(rf".*{name}:[^\n]+", str(error))  # noqa: PT017
                else:
                    assert repr(from_json(to_json(loaded))) == repr(loaded)
    assert 0 < refused < 16 * len(seeds)
