"""Check one program in the caller's own process, for use inside their tests."""

from functools import lru_cache

from stridecheck.conformance.harness.workers.jobs import examine
from stridecheck.conformance.harness.workers.main_loop import follow_torch
from stridecheck.conformance.programs.observe.driver import Driver
from stridecheck.conformance.programs.writeup.choice import write_up_with_script
from stridecheck.conformance.targets import target as target_module
from stridecheck.conformance.targets.loading import Loaded, load
from stridecheck.conformance.targets.target import Target
from stridecheck.reference_impl.program import Program
from stridecheck.reports.terminal import finding_text


def assert_conforms(program: Program, target: Target | str = "eager") -> None:
    """Raise AssertionError, with expected beside actual, if the target diverges on `program`.

    Steps that the target does not offer are passed over.

    >>> from hypothesis import given, settings
    >>> from stridecheck import assert_conforms, programs
    >>> @settings(deadline=None, max_examples=10)
    ... @given(programs(ops=["view", "transpose", "fill_"]))
    ... def test_views(program):
    ...     assert_conforms(program, "eager")
    >>> test_views()
    """
    driver = _driver(target)
    follow_torch(driver.environment())
    _, finding = examine(driver, program)
    if finding and finding.fails:
        raise AssertionError(
            finding_text(driver.loaded.name, write_up_with_script(driver, finding))
        )


@lru_cache(maxsize=8)
def _driver(target: Target | str) -> Driver:
    if isinstance(target, str):
        return Driver(load(target))
    return Driver(Loaded("your target", target, target_module, (), ()))
