"""Check one program in the caller's own process, for use inside their tests."""

from functools import lru_cache

from stridecheck.conformance.harness.workers.jobs import examine
from stridecheck.conformance.harness.workers.main_loop import follow_torch
from stridecheck.conformance.programs.subject import TargetSubject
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
    subject = _subject(target)
    follow_torch(subject.loaded.empty_run().environment)
    _, finding = examine(subject, program)
    if finding and finding.fails:
        raise AssertionError(finding_text(subject.loaded.name, subject.write_up(finding)))


@lru_cache(maxsize=8)
def _subject(target: Target | str) -> TargetSubject:
    if isinstance(target, str):
        return TargetSubject(load(target))
    return TargetSubject(Loaded("your target", target, target_module, (), ()))
