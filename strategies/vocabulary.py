"""What programs may be made of."""

from dataclasses import dataclass

from stridecheck.reference_impl.dtypes import DTYPES, DType
from stridecheck.reference_impl.program import Program
from stridecheck.reference_impl.program.trace import run_steps
from stridecheck.reference_impl.registry import OPS, Form
from stridecheck.reference_impl.strided import Tensor


@dataclass(frozen=True)
class Vocabulary:
    ops: tuple[str, ...]  # the ops to search
    dtypes: tuple[DType, ...] = tuple(DTYPES.values())
    offered: frozenset[str] = frozenset(OPS)  # the ops that may build inputs and operands
    lacking: frozenset[tuple[str, Form]] = frozenset()  # spellings that the target does not have
    unmodelled: tuple[str, ...] = ()  # the ops with no rule to search
    slow: bool = False  # the target takes so long for each element that large tensors must be rare
    writes: bool = True  # if not, no op is given an `out=`

    @property
    def searched(self) -> tuple[str, ...]:
        return self.ops + self.unmodelled

    def within(self, other: "Vocabulary") -> "Vocabulary":
        return Vocabulary(
            tuple(op for op in self.ops if op in other.ops),
            tuple(dtype for dtype in self.dtypes if dtype in other.dtypes),
            self.offered & other.offered,
            self.lacking | other.lacking,
            tuple(op for op in self.unmodelled if op in other.unmodelled),
            self.slow or other.slow,
            self.writes and other.writes,
        )

    def allows(self, program: Program) -> bool:
        """Whether a program made elsewhere keeps to these ops and dtypes."""
        outer = run_steps(program.setup)
        inputs = {param: outer[name] for param, name in zip(program.params, program.calls[0])}
        scope = run_steps(program.body, inputs)
        return (
            all(step.op in self.offered for step in program.setup + program.body)
            and (self.writes or not any(step.writes_to_out for step in program.body))
            and any(step.op in self.ops for step in program.body)
            and all(x.dtype in self.dtypes for x in scope.values() if isinstance(x, Tensor))
        )
