"""What programs may be made of."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from reference_impl.dtypes import DTYPES, DType
from reference_impl.errors import BadInput
from reference_impl.program import Program
from reference_impl.program.trace import run_steps
from reference_impl.registry import OPS, Form
from reference_impl.strided import Tensor
from reference_impl.text import unknown


@dataclass(frozen=True)
class Vocabulary:
    ops: tuple[str, ...]  # the ops to search
    dtypes: tuple[DType, ...] = tuple(DTYPES.values())
    offered: frozenset[str] = frozenset(OPS)  # the ops that may build inputs and operands
    lacking: frozenset[tuple[str, Form]] = frozenset()  # spellings that the target does not have

    def within(self, other: "Vocabulary") -> "Vocabulary":
        return Vocabulary(
            tuple(op for op in self.ops if op in other.ops),
            tuple(dtype for dtype in self.dtypes if dtype in other.dtypes),
            self.offered & other.offered,
            self.lacking | other.lacking,
        )

    def allows(self, program: Program) -> bool:
        """Whether a program made elsewhere keeps to these ops and dtypes."""
        outer = run_steps(program.setup)
        inputs = {param: outer[name] for param, name in zip(program.params, program.calls[0])}
        scope = run_steps(program.body, inputs)
        return (
            all(step.op in self.offered for step in program.setup + program.body)
            and any(step.op in self.ops for step in program.body)
            and all(x.dtype in self.dtypes for x in scope.values() if isinstance(x, Tensor))
        )


def choose_vocabulary(
    ops: Collection[str] | None = None,
    skip_ops: Collection[str] = (),
    dtypes: Collection[str] | None = None,
) -> Vocabulary:
    """The vocabulary for names that a user gave. None means all."""
    _check("op", [*(ops or ()), *skip_ops], OPS)
    _check("dtype", dtypes or (), DTYPES)
    offered = frozenset(OPS) - set(skip_ops)
    vocabulary = Vocabulary(
        tuple(op for op in OPS if op in offered and (ops is None or op in ops)),
        tuple(dtype for name, dtype in DTYPES.items() if dtypes is None or name in dtypes),
        offered,
    )
    if not vocabulary.ops or not vocabulary.dtypes:
        raise BadInput(f"no {'dtype' if vocabulary.ops else 'op'} is left to search")
    return vocabulary


def _check(what: str, names: Collection[str], known: Mapping[str, object]) -> None:
    for name in names:
        if name not in known:
            raise unknown(what, name, list(known))
