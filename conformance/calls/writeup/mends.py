"""What was observed of a wrong call's cause, and a fix where that supports one."""

from stridecheck.conformance.calls.judging.evidence import Diagnosis, Evidence
from stridecheck.conformance.harness.findings import Divergence
from stridecheck.strategies.calls.trial import HUGE, INCOMING, REFERENCE, Trial

_WIDEN = (
    " Compute it in 64 bits: in Triton, start from tl.program_id(0).to(tl.int64), and in C++ use"
    " int64_t."
)
_BY_ASPECT = {
    "fake": "torch.compile believes the fake. Make it allocate its results as the op does.",
    "unwritten": "It changes with what new memory holds, so nothing wrote those elements. Check "
    "the grid and the masks. If they are padding that nobody reads, name the result in `scratch`.",
    "version": "Its values changed and its version did not, so an earlier op that saved it gets a "
    "wrong gradient, with no error. Call torch.autograd.graph.increment_version() on it after the "
    "write, or name it in `scratch`.",
}
# The reduced layout needs its trait, so that much has been observed.
_BY_TRAIT = {
    "shared": "It is right when {x} each have memory of their own. An equal address or storage "
    "does not make them one tensor.",
    "conjugate": "It is right without the conjugate bit on {x}. Memory holds the values before "
    "conjugation, so assert not {x}.is_conj(), or call .resolve_conj().",
    "negative": "It is right without the negative bit on {x}. Memory holds the values before "
    "negation, so assert not {x}.is_neg(), or call .resolve_neg().",
    "size_one": "It changes with the stride of {x} where its size is 1. A contiguous tensor may "
    "have any stride there, so work out lengths from the shape.",
    "offset": "It is right when {x} starts its storage. It need not, or be aligned, even after "
    ".contiguous(). Go by data_ptr(), or assert the alignment that you need.",
}
_IGNORED = {
    Diagnosis.STRIDES: ("strides", "as a contiguous tensor", "is_contiguous()"),
    Diagnosis.LAST_STRIDE: ("last stride", "with a last stride of 1", "stride(-1) == 1"),
}


def mend_for(trial: Trial, divergence: Divergence) -> str:
    kind, aspect, _, actual = divergence[:4]
    evidence: Evidence = divergence.evidence or Evidence()
    traits = {trait for _, laid in trial.blamed for trait in laid.names}
    x, stray = " and ".join(name for name, _ in trial.blamed), evidence.stray
    if aspect in _BY_ASPECT:
        return _BY_ASPECT[aspect]
    if evidence.culprit:
        return f"PyTorch's own {evidence.culprit} is wrong here, and right on a contiguous copy."
    if trial.asks == REFERENCE:
        return "The packed call is wrong already, so no layout is to blame." + (
            " If it is meant to have no backward pass, give gradients=False."
            * (actual == "nothing" and aspect == "gradient")
        )
    if evidence.diagnosis in _IGNORED:
        what, how, condition = _IGNORED[evidence.diagnosis]
        otherwise = f"or assert {x}.{condition}. A call of .contiguous() works too, but copies."
        if x.startswith(INCOMING):  # which no caller chooses
            otherwise = "or call .contiguous() on it: autograd hands over any layout."
        return (
            f"It ignores the {what} of {x}: it goes just as wrong if that memory is passed {how}. "
            f"Pass the {what} to the kernel, {otherwise}"
        )
    if stray and stray.wrapped:
        return f"An index into {stray.name} is off by a multiple of 2^32, so it wrapped.{_WIDEN}"
    if evidence.diagnosis is Diagnosis.DISTANCE or trial.asks == HUGE:
        near = f"when {x} has short strides in the same order" if x else "when small"
        return f"It is right {near}. An index overflows here if it has 32 bits.{_WIDEN}"
    if stray and not x:
        return (
            "It does so on packed tensors. Check the masks, and any index read from a tensor. "
            "If it reaches there on purpose, give bounds=False."
        )
    if not x and trial.config:
        return "The autotuner may pick any configuration, and this one differs from the first."
    if not x and kind == "raises" and trial.call.sizes:
        return "If these sizes are invalid, refuse them with an assert, in the function or in args."
    if trait := next((trait for trait in _BY_TRAIT if trait in traits), None):
        return _BY_TRAIT[trait].format(x=x)
    if x and kind == "raises" and "view size is not compatible" in actual:
        return ".view() refuses these strides. Assert the layout that you need, or use .reshape()."
    if x and kind == "raises":
        return "It runs on packed tensors. If it is not meant for this layout, assert that first."
    return "It is right on packed copies. No run showed why this layout differs." if x else ""
