"""The cause of a divergence that one step showed."""

from stridecheck.conformance.harness.findings import Divergence
from stridecheck.conformance.harness.symptoms import symptom_of
from stridecheck.conformance.programs.causes.ranking import rank
from stridecheck.conformance.programs.causes.traits import (
    argument_traits,
    role,
    roughly,
    tensor_traits,
)
from stridecheck.conformance.programs.moments import SETUP, moments_until
from stridecheck.reference_impl.dtypes import DTYPES, Kind
from stridecheck.reference_impl.layout.core import contiguous_strides
from stridecheck.reference_impl.program.trace import Traced
from stridecheck.reference_impl.registry import BACKWARD, Family, family_of
from stridecheck.reference_impl.strided import Tensor
from stridecheck.reports.record import Cause

_OF_DTYPES = {*DTYPES, *(kind.name.lower() for kind in Kind)}
_CONVERTED = "an operand to convert"  # of another dtype, or of two bytes and so widened
_ODD_STRIDE = "odd unused stride"


def cause_of(case: Traced, divergence: Divergence, coarse: bool) -> Cause:
    moments = [moment for moment in moments_until(divergence, case.trace) if moment.step]
    moments = moments or case.trace.setup
    step, refusal, operands, _ = moments[-1]
    assert step is not None
    symptom = symptom_of(divergence)
    if step.op in (*BACKWARD, "grad") and not coarse:  # it runs the other steps' formulas
        op = max((moment.step.op for moment in moments if moment.step), key=rank)
        return Cause(divergence.kind, op, symptom, tuple(sorted({op, "a backward pass"})))
    needs = {f"at {role(step)}"}
    if refusal and divergence.aspect not in ("error", "process"):
        symptom = "the state after a refusal"
    elif not coarse and (refusal or role(step) != step.op):
        # The rule that was broken, or the machinery that all ops share, says nearly everything.
        needs |= roughly(tensor_traits(operands)) & {"not contiguous"}
    elif not coarse:
        needs |= {*_operand_traits(operands, divergence), *argument_traits(step)}
        if needs & {_CONVERTED, _ODD_STRIDE} and family_of(step.op) is Family.COMPUTE:
            needs = needs - {f"at {step.op}"} | {"at a compute op"}  # they share that code
        earlier = moments[:-1] if divergence.call != SETUP else []
        needs |= {f"after a {family_of(m.step.op)} op" for m in earlier if m.step}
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
