import pytest

pytest.importorskip("mutmut")

from benchmarks.in_process import driver
from benchmarks.mutants.calls import affected, calls_made
from benchmarks.mutants.rules import mutants, rules
from benchmarks.mutation import equivalents, judge
from stridecheck.reference_impl.program.parser import parse

pytestmark = pytest.mark.slow  # only `make test-all` installs mutmut

RULES = rules()


def test_each_mutant_that_is_listed_as_equivalent_still_exists():
    listed = equivalents()
    made = {m[:2] for name in {rule for rule, _ in listed} for m in mutants(name, RULES[name])}
    assert listed
    assert listed - made == set()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # a fork beside pytest's threads
@pytest.mark.parametrize(("dim", "verdict"), [(0, "survived"), (1, "diverged")])
def test_only_a_program_that_reaches_the_change_kills_a_mutant(dim, verdict):
    name = "views.unsqueeze"
    rule, programs = RULES[name], [parse(f"torch.arange(3).unsqueeze({dim})")]
    [mutant] = [m for m in mutants(name, rule) if m.change.endswith("else 2")]
    calls = calls_made({name: rule}, programs)[name]
    assert calls
    assert not list(affected(rule, calls))
    assert judge(mutant, rule, calls, programs, driver("eager"))[0] == verdict
