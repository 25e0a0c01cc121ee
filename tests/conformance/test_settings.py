from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from stridecheck.conformance.harness.settings.schema import SETTINGS, Settings, read_settings
from stridecheck.conformance.harness.triage.baseline import load_baseline
from stridecheck.reference_impl.errors import BadInput

SAVED = """\
[tool.stridecheck]
target = ["meta", "fake"]   # both
time = 30
skip_ops = "unfold, as_strided"
"""
BASELINE = (Path(__file__).parent.parent / "fixtures" / "baseline-format-1.json").read_text()
broken_input = settings(deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", [SAVED, f"```toml\n{SAVED}```\n", SAVED.replace("\n", "\n\n\t")])
def test_settings_are_read_as_people_save_them(folder, text, encoding):
    Path("pyproject.toml").write_text(text, encoding, newline="\r\n")
    assert read_settings({"seed": "1"}) == Settings(
        seed=1, target=("meta", "fake"), time=30, skip_ops=("unfold", "as_strided")
    )


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("seed", "0042", 42),
        ("seed", "0", 0),
        ("time", ".5", 0.5),
        ("time", "1e2", 100),
        ("shard", "02/10", (2, 10)),
    ],
)
def test_numbers_are_read_as_people_type_them(folder, name, text, value):
    assert getattr(read_settings({"seed": "1", name: text}), name) == value


def test_the_command_line_wins(folder):
    folder("pyproject.toml", SAVED)
    given = read_settings({"target": ["eager"], "examples": "5"})
    assert (given.target, given.examples, given.time) == (("eager",), 5, None)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("exmaples = 3", "did you mean 'examples'"),
        ("seed = true", "seed must be"),
        ("jobs = 1.5", "jobs must be a whole number from 1 to 1,024, not 1.5"),
        ("time = inf", "time must be a positive number of seconds"),
        ("target = [1]", "target must be some text"),
        ("shard = '3/2'", "shard must be I/N"),
        ("fail_on = 'values'", "fail-on must be one of crash"),
        ("x =", "line 2"),
    ],
)
def test_a_bad_setting_is_named(folder, line, message):
    folder("pyproject.toml", f"[tool.stridecheck]\n{line}\n")
    with pytest.raises(BadInput, match=message):
        read_settings({})


def damaged(text):
    cuts = st.tuples(st.integers(0, len(text)), st.integers(0, 12))
    junk = st.text(max_size=4) | st.sampled_from(["[]", "{}", "null", "1", '""', *SETTINGS])
    return st.builds(lambda cut, new: text[: cut[0]] + new + text[sum(cut) :], cuts, junk)


@seed(0)
@broken_input
@given(saved=damaged(SAVED), baseline=damaged(BASELINE))
def test_broken_files_get_a_message_that_says_where(folder, saved, baseline):
    for name, text, read in [
        ("pyproject.toml", saved, lambda: read_settings({})),
        ("known.json", baseline, lambda: load_baseline("known.json")),
    ]:
        Path(name).write_text(text, errors="replace")
        message = name
        try:
            read()
        except BadInput as bad:
            message = str(bad)
        assert name in message
