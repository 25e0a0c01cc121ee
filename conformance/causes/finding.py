"""A failure with its cause. It becomes text only when the run is written up."""

from dataclasses import dataclass

from conformance.compare.divergence import Divergence
from reference_impl.program import Program
from reference_impl.program.printer import to_python
from reports.record import Grouped


@dataclass(frozen=True)
class Finding(Grouped):
    program: Program
    divergence: Divergence
    ran_before: tuple[Program, ...] = ()  # in its process, if it does not repeat alone
    repeats_after: int = 0  # how many of those make it repeat: all, or none

    @property
    def size(self) -> tuple[int, int, str]:
        source = to_python(self.program)
        return len(self.program.body), len(source), source
