"""Say why a program diverges, in terms that do not depend on how the program was found."""

import re
from dataclasses import replace

from conformance.checking.compare import Divergence
from conformance.checking.pulse import SETUP
from conformance.traits import argument_traits, roughly, tensor_traits
from reference_impl.dtypes import DTYPES, Kind
from reference_impl.layout.core import contiguous_strides
from reference_impl.program import Program, Step
from reference_impl.program.trace import Moment, Trace
from reference_impl.registry import OPS, Family
from reference_impl.strided import Tensor
from reports.record import Cause
from strategies.generate import Generated

_OF_DTYPES = {*DTYPES, *(kind.name.lower() for kind in Kind)}
# When a write is made pure. Aliased inputs take a path of their own, whatever their layouts.
_EASILY_LOST = {
    "shared storage": "shared storage",
    "not contiguous": "an unusual layout",
    "offset": "an unusual layout",
}
ANOTHER_OP = "another op"
_CONVERTED = "an operand to convert"  # of another dtype, or of two bytes and so widened
_ODD_STRIDE = "odd unused stride"
_PARTICULARS = re.compile(
    rf"\[[^]]*\]+|\([^)]*\)+|'[^']*'|\"[^\"]*\"|\S*\d\S*|\b(?:torch\.)?(?:{'|'.join(DTYPES)})\b"
    r"|\b(?:Long|Int|Short|Char|Byte|Half|Float|Double|Bool|Complex\w+)\b"
)
_ASSERTION = re.compile(r"INTERNAL ASSERT FAILED at \S*?(\w+)\.\w+\"?:\d+, please [^.]*\.")
_GIST_WORDS = 7

# The later an op comes, the more particular it is, and the likelier to be the one at fault.
RANK = {
    op.name: rank
    for rank, op in enumerate(sorted(OPS.values(), key=lambda op: list(Family).index(op.family)))
}
PLAIN_OPS = tuple(
    op for family in Family for op in [op for op in OPS if OPS[op].family is family][:3]
)
_PLAINEST_WRITE = next(op for op in PLAIN_OPS if OPS[op].family is Family.WRITE)


def cause_of(case: Generated, divergence: Divergence, whole: bool, coarse: bool) -> Cause:
    """A `coarse` cause has no conditions. It is for findings that do not fail a run."""
    moments = [moment for moment in moments_until(case.trace, divergence) if moment.step]
    if whole:
        cause = _whole_cause(case.program, moments, divergence)
        return replace(cause, needs=()) if coarse else cause
    return _stepwise_cause(moments or case.trace.setup, divergence, coarse)


def _stepwise_cause(moments: list[Moment], divergence: Divergence, coarse: bool) -> Cause:
    step, refusal, operands, _ = moments[-1]
    assert step is not None
    symptom = symptom_of(divergence)
    needs = {f"at {_role(step)}"}
    if refusal and divergence.aspect not in ("error", "process"):
        symptom = "the state after a refusal"
    elif not coarse and (refusal or _role(step) != step.op):
        # The rule that was broken, or the machinery that all ops share, says nearly everything.
        needs |= roughly(tensor_traits(operands)) & {"not contiguous"}
    elif not coarse:
        needs |= {*_operand_traits(operands, divergence), *argument_traits(step)}
        if needs & {_CONVERTED, _ODD_STRIDE} and OPS[step.op].family is Family.COMPUTE:
            needs = needs - {f"at {step.op}"} | {"at a compute op"}  # they share that code
        earlier = moments[:-1] if divergence.call != SETUP else []
        needs |= {f"after a {OPS[m.step.op].family} op" for m in earlier if m.step}
    return Cause(divergence.kind, step.op, symptom, tuple(sorted(needs)))


def _operand_traits(operands: list[Tensor], divergence: Divergence) -> set[str]:
    traits = set(tensor_traits(operands))
    mixed = len({x.dtype for x in operands}) > 1
    if mixed and (divergence.kind == "raises" or divergence.aspect == "dtype"):
        traits = traits - _OF_DTYPES | {"mixed dtypes"}  # or each pair would be a finding
    if divergence.kind == "raises":  # the message tells one bug from another
        return roughly(traits)
    if divergence.kind != "stride" or len(operands) == 1:
        return traits
    # The result's order comes from all the operands at once, after any is converted.
    traits = roughly(traits)
    if mixed or traits & {"float16", "bfloat16"}:
        traits = traits - _OF_DTYPES | {_CONVERTED}
    odd = any(x.is_contiguous() and x.stride() != contiguous_strides(x.shape) for x in operands)
    return traits | {_ODD_STRIDE} if odd else traits


def _whole_cause(program: Program, moments: list[Moment], divergence: Divergence) -> Cause:
    """No step can be pointed at, so the blame goes to the most particular one that is left."""
    kind, symptom = divergence.kind, symptom_of(divergence)
    steps = [moment.step for moment in moments if moment.step]
    if not steps:
        return Cause(kind, "program", symptom, ())
    if divergence.aspect == "error" and divergence.expected:
        return Cause(
            kind, steps[-1].op, symptom, ("a write" if steps[-1].mutates else steps[-1].op,)
        )
    # Once a tracer has lost track of a layout, any later op can show it, in any way.
    if restrides := [step for step in steps if _may_restride(step)]:
        step = max(restrides, key=lambda step: RANK[step.op])
        change = "a resize" if OPS[step.op].reads_storage else "a reordering"
        return Cause(kind, step.op, kind, (change if _role(step) == step.op else _role(step),))
    op = max((step.op for step in steps), key=RANK.__getitem__)
    traits = _input_traits(program, moments)
    writes = [step for step in steps if step.mutates]
    lost = [what for trait, what in _EASILY_LOST.items() if trait in traits]
    if lost and 0 < len(writes) < len(steps):
        raw = any(OPS[step.op].reads_storage for step in steps)  # it sees what others cannot
        reader = "raw storage" if raw else "elements only"
        return Cause(kind, op, kind, tuple(sorted(("a write", ANOTHER_OP, lost[0], reader))))
    if divergence.aspect == "bits" and writes:  # whichever op made the tensor
        return Cause(kind, op, symptom, ("a write",))
    if symptom == "shares" and len({repr((step.op, step.args)) for step in steps}) < len(steps):
        return Cause(kind, op, symptom, ("the same step twice",))  # merged, whatever the op
    if divergence.aspect == "error":
        telling = len(symptom.split()) > _GIST_WORDS
        return Cause(kind, op, symptom, () if telling else (op,))
    needs = {step.op for step in steps}
    others = {OPS[step.op].family for step in steps if not step.mutates}
    if symptom == "copies" and writes and others == {Family.VIEW}:  # a write cuts any view loose
        needs = {"a view"}
    if writes:  # a write that reduced to the plainest is any write
        needs = needs - {_PLAINEST_WRITE} | {"a write"}
    return Cause(kind, op, symptom, tuple(sorted(needs | traits)))


def _may_restride(step: Step) -> bool:
    return step.mutates and OPS[step.op].family is not Family.WRITE


def _role(step: Step) -> str:
    return "out=" if "out" in dict(step.kwargs) else step.op


def moments_until(trace: Trace, divergence: Divergence) -> list[Moment]:
    """The moments of the call that diverged, up to the one that did."""
    moments = trace.setup if divergence.call == SETUP else trace.calls[divergence.call]
    return moments[: divergence.at + 1]


def alike(one: Divergence, other: Divergence) -> bool:
    return one.kind == other.kind and symptom_of(one) == symptom_of(other)


def symptom_of(divergence: Divergence) -> str:
    kind, aspect, expected, actual = divergence[:4]
    if kind == "error-type":
        return f"{actual.partition(':')[0]} for {expected.partition(':')[0]}"
    if kind == "raises":
        return f"raises {_gist(actual)}" if actual else f"accepts {_gist(expected)}"
    if kind == "aliasing":
        return "copies" if expected else "shares"
    return "values" if aspect == "memory" else aspect


def _gist(message: str) -> str:
    """An error's first words, without the sizes and dtypes that vary from case to case."""
    line = _ASSERTION.sub(r"asserted in \1", message.partition("\n")[0])
    words = _PARTICULARS.sub(" ", line).replace(",", " ").split()
    return " ".join(words[:_GIST_WORDS])


def _input_traits(program: Program, moments: list[Moment]) -> set[str]:
    traits = {"second call"} if len(program.calls) > 1 else set()
    inputs: dict[str, Tensor] = {}
    for moment in moments:
        for name, x in zip(moment.step.operands if moment.step else (), moment.operands):
            if name in program.params:
                inputs.setdefault(name, x)
    return traits | roughly(tensor_traits(list(inputs.values())))
