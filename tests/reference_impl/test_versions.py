"""Each difference between releases, on the reference for both sides and on the installed torch."""

import re
from pathlib import Path

import pytest
import torch

from stridecheck import reference_impl
from stridecheck.reference_impl import versions
from stridecheck.reference_impl.errors import BadInput, Unspecified, Why
from stridecheck.reference_impl.versions import Change
from stridecheck.strategies.choices import seeded
from stridecheck.strategies.generate import generate
from stridecheck.strategies.vocabulary import Vocabulary

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# A change, source, and what that gives in the release before and in the release that brought it.
EXAMPLES = [
    (Change.UNFOLD_CHECKS_SIZE, "a(0, 1).unfold(1, -1, 1)", Unspecified, RuntimeError),
    (Change.VIEW_REFUSES_BITS, "z(1).conj().view(torch.complex64)", [-1j], RuntimeError),
    (Change.SET_CHECKS_FIRST, "a(4).set_(a(3), 0, (4,), (1,))", Unspecified, RuntimeError),
    (Change.SET_CHECKS_FIRST, "a(1).expand(4).set_(a(3), 0, (4,))", [0] * 4, RuntimeError),
    (Change.GATHER_TAKES_INT32, "a(2).gather(0, a(1).int())", RuntimeError, [0]),
    (Change.NO_KERNEL_CLASS, "z(1) < 1", RuntimeError, NotImplementedError),
    (Change.NO_KERNEL_CLASS, "torch.arange(2, dtype=bool)", RuntimeError, NotImplementedError),
    (Change.NO_KERNEL_CLASS, "a(2).bool().abs()", RuntimeError, NotImplementedError),
    (Change.UNFLATTEN_CLASS, "a().unflatten(0, (1,))", IndexError, RuntimeError),
    (
        Change.ARANGE_CHECKS_AS_GIVEN,
        "torch.arange(0, 1, 0.5, dtype=torch.int8)",
        RuntimeError,
        [0, 0],
    ),
    (Change.ARANGE_CHECKS_AS_GIVEN, "torch.arange(0.5, 0.25, dtype=torch.int8)", [], RuntimeError),
    (Change.MASK_SKIPS_ITS_DIMS, "a(2, 2, 2)[a(2, 2) == 2, 1]", Unspecified, [5]),
    (Change.WHOLE_SLICE_IGNORED, "a(1, 2)[..., ..., :]", IndexError, [[0, 1]]),
    (Change.WHOLE_SLICE_IGNORED, "a(1, 1, 2)[[0], ..., ..., 0:]", IndexError, [[[0, 1]]]),
    (Change.WHOLE_SLICE_IGNORED, "a(2, 3)[..., ..., :1]", IndexError, Unspecified),
    (Change.ARGMAX_CHECKS_DTYPE, "z(1).argmax(0)", 0, RuntimeError),
    (Change.ARGMAX_CHECKS_DTYPE, "a(0).bool().argmin(0)", IndexError, RuntimeError),
    (Change.CAT_CLASSES, "torch.cat([])", RuntimeError, ValueError),
    (Change.CAT_CLASSES, "torch.cat([torch.ones(1)], out=a(1))", RuntimeError, TypeError),
    (Change.HUGE_INT_CLASS, "torch.tensor([2**63])", RuntimeError, ValueError),
    (Change.HUGE_INT_CLASS, "x = a(2); x[0] = 2**63; x", RuntimeError, ValueError),
    (
        Change.PAIRS_IGNORE_SIZE_1,
        "torch.view_as_complex(torch.ones(2).as_strided((1, 2), (3, 1)))",
        RuntimeError,
        [1 + 1j],
    ),
    (Change.ARANGE_CHECKS_STEP, "torch.arange(0, 1, 0.5, dtype=int)", Unspecified, ValueError),
    (Change.ARANGE_COUNTS_FLOATS, "torch.arange(0, 2.5, dtype=torch.int64)", [0, 1], [0, 1, 2]),
    (Change.BOOL_SIGN_CLASS, "-(a(1) > 0)", RuntimeError, NotImplementedError),
    (Change.BOOL_SIGN_CLASS, "+(a(1) > 0)", RuntimeError, NotImplementedError),
    (Change.BOOL_SIGN_CLASS, "a(2) - True", RuntimeError, NotImplementedError),
    (Change.BFLOAT16_STAYS_NARROW, "a(2).bfloat16() * 1j", [0, 1j], Unspecified),
]


@pytest.fixture(autouse=True)
def _restore():
    yield
    versions.follow(torch.__version__)


@pytest.fixture
def outcome(evaluate):
    def run(library, source):
        try:
            return evaluate(library, source).tolist()
        except Exception as error:
            return type(error)

    return run


@pytest.mark.parametrize(("change", "source", "before", "since"), EXAMPLES)
def test_the_reference_changes_at_the_release(outcome, change, source, before, since):
    major, minor = change.since
    versions.follow(f"{major}.{minor - 1}.1")
    assert outcome(reference_impl, source) == before
    versions.follow(f"{major}.{minor}.0a0+git1234567")
    assert outcome(reference_impl, source) == since


@pytest.mark.parametrize("source", [source for _, source, _, _ in EXAMPLES])
def test_the_installed_torch_agrees(outcome, source):
    expected = outcome(reference_impl, source)
    if expected is Unspecified:
        pytest.skip("unspecified on this release, and torch may crash on it")
    assert outcome(torch, source) == expected


def test_an_older_set_moves_before_it_refuses_an_offset(library):
    x = library.zeros(1)
    with pytest.raises(RuntimeError):
        x.set_(library.ones(1), -1, (), ())
    assert x.item() == (0 if Change.SET_CHECKS_FIRST.holds else 1)


@pytest.mark.parametrize("version", [None, "2.100.0", "3.0.0.dev20300101+cpu"])
def test_the_default_and_later_releases_have_every_change(version):
    versions.follow("2.5.1")
    assert not any(change.holds for change in Change)
    versions.follow(version)
    assert all(change.holds for change in Change)


@pytest.mark.parametrize(("version", "op"), [("2.5", "setitem"), ("2.14", "add")])
def test_the_generator_survives_what_a_release_leaves_unspecified(version, op):
    """It consults some rules itself, outside any step."""
    versions.follow(version)
    traces = (generate(seeded(str(seed)), Vocabulary((op,))).trace for seed in range(3000))
    reasons = (trace.unspecified[1].why for trace in traces if trace.unspecified)
    assert (Why.MISHANDLED if op == "setitem" else Why.NARROW_COMPLEX) in reasons


def test_a_version_must_be_one():
    with pytest.raises(BadInput, match="'newest' is not a version"):
        versions.follow("newest")


def test_each_change_has_an_example_and_is_documented_with_its_release():
    assert {change for change, *_ in EXAMPLES} == set(Change)
    page = (Path(__file__).parents[2] / "docs" / "semantics.md").read_text("utf-8")
    listed = re.findall(r"^\| `([A-Z_0-9]+)` \| (\S+) \|", page, re.MULTILINE)
    assert listed == [(change.name, "{}.{}".format(*change.since)) for change in Change]
