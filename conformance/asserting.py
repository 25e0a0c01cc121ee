"""Check one program in the caller's own process, for use inside their tests."""

from functools import lru_cache

from conformance import target as target_module
from conformance.checking import Subject
from conformance.loading import Loaded, load
from conformance.running.jobs import examine
from conformance.running.serving import follow_torch
from conformance.target import Target
from reference_impl.program import Program
from reports.terminal import finding_text


def assert_conforms(program: Program, target: Target | str = "eager") -> None:
    """Raise AssertionError, with expected beside actual, if the target diverges on `program`.

    Steps that the target does not offer are passed over.
    """
    subject = _subject(target)
    follow_torch(subject.environment())
    _, finding = examine(subject, program)
    if finding and finding.fails:
        raise AssertionError(finding_text(subject.loaded.name, finding))


@lru_cache(maxsize=8)
def _subject(target: Target | str) -> Subject:
    if isinstance(target, str):
        return Subject(load(target))
    return Subject(Loaded("your target", target, target_module, (), ()))
