"""A failure with its cause. It becomes text only when the run is written up."""

from dataclasses import dataclass

from stridecheck.conformance.harness.findings import Divergence, Example
from stridecheck.reference_impl.program.printer import to_python
from stridecheck.reports.record import Grouped
from stridecheck.strategies.calls.trial import Trial


@dataclass(frozen=True)
class Finding(Grouped):
    program: Example
    divergence: Divergence
    ran_before: tuple[Example, ...] = ()  # in its process, if it does not repeat alone
    repeats_after: int = 0  # how many of those make it repeat: all, or none
    minimal: bool = False  # reduction ran to its end

    @property
    def lines(self) -> tuple[str, ...]:
        """Its example as text."""
        if isinstance(self.program, Trial):
            return self.program.lines()
        return tuple(filter(None, to_python(self.program).splitlines()))

    @property
    def size(self) -> tuple[int, int, str]:
        if isinstance(self.program, Trial):
            text = "\n".join(self.lines)
            return self.program.weight, len(text), text
        source = to_python(self.program)
        return len(self.program.body), len(source), source
