"""What most often mends a wrong call, going by what is wrong and by the layout that shows it."""

from stridecheck.conformance.harness.findings import Divergence
from stridecheck.strategies.calls.trial import HUGE, INCOMING, REFERENCE, Trial

_BY_TRAIT = {
    "shared": "{x} share memory, so an equal address or storage does not make them one tensor.",
    "far": "An index into {x} overflows 32 bits. Compute it in 64 bits: in Triton, start from "
    "tl.program_id(0).to(tl.int64), and in C++ use int64_t.",
    "conjugate": "Memory holds the values before conjugation, and .contiguous() may keep the "
    "bit. Call {x}.resolve_conj() before the memory is read.",
    "negative": "Memory holds the values before negation. Call {x}.resolve_neg() before the "
    "memory is read.",
    "size_one": "A contiguous tensor may have any stride where its size is 1, and .contiguous() "
    "keeps it. Work out lengths from the shape of {x}, and not from that stride.",
    "offset": "{x} need not start its storage or be aligned, and .contiguous() keeps an offset. "
    "Go by data_ptr() and storage_offset(), or use {x}.clone().",
}


def likely_mend(trial: Trial, divergence: Divergence) -> str:
    kind, aspect, _, actual, subjects = divergence[:5]
    names = [name for name, _ in trial.blamed]
    traits = {trait for _, laid in trial.blamed for trait in laid.names}
    stray = divergence.evidence and divergence.evidence.stray
    x = " and ".join(names)
    if aspect == "fake":
        return (
            "torch.compile believes the fake. Make it allocate its results as the op does, or make "
            "both return contiguous ones."
        )
    if aspect == "unwritten":
        return (
            "It depends on memory that nothing wrote. Check the grid and the masks, or allocate "
            "with zeros. If a result has padding that nobody reads, name it in `scratch`."
        )
    if aspect == "version":
        return (
            f"An earlier op that saved {subjects[0]} now gets a wrong gradient, with no error. "
            "Call torch.autograd.graph.increment_version() on it after the write, or name it in "
            "`scratch`."
        )
    if culprit := divergence.evidence and divergence.evidence.culprit:
        return f"PyTorch's own {culprit} is wrong on this layout. Give it a contiguous copy."
    if trial.asks == REFERENCE:
        return "The packed call is wrong already, so no layout is to blame." + (
            " If it is meant to have no backward pass, give gradients=False."
            * (actual == "nothing" and aspect == "gradient")
        )
    if trial.asks == HUGE:
        return "It is right when small. " + _BY_TRAIT["far"].format(x="a tensor")
    if stray and stray.wrapped:
        return _BY_TRAIT["far"].format(x=stray.name)
    if stray and (not names or "far" in traits):
        return (
            "Check the masks, and any index read from a tensor. "
            "If it reaches there on purpose, give bounds=False."
        )
    if "far" in traits and divergence.evidence and divergence.evidence.is_interpreted:
        return f"It is right on short strides, so see how the strides of {x} reach the kernel."
    if trial.config and not names:
        return "The autotuner may pick any configuration, and this one differs from the first."
    if kind == "raises" and trial.call.sizes and not names:
        return "If these sizes are invalid, refuse them with an assert, in the function or in args."
    if not names:
        return "This happens on packed tensors too. Check the kernel's bounds and masks."
    if trait := next((trait for trait in _BY_TRAIT if trait in traits), None):
        return _BY_TRAIT[trait].format(x=x)
    if kind == "raises" and "view" in actual:
        return f"Use .reshape() in place of .view(), or call .contiguous() on {x} first."
    if kind == "raises" and not x.startswith(INCOMING):
        return f"Call .contiguous() on {x} first, or refuse it with an error that names the layout."
    if all(name.startswith(INCOMING) for name in names):
        return (
            "Autograd may hand backward a gradient in any layout; after .sum() it is expanded. "
            "Call .contiguous() on it first."
        )
    if aspect in ("write", "outside") and subjects[0] in names:
        return (
            f"Write to {subjects[0]} through its strides, or work on a contiguous copy and then "
            f"call {subjects[0]}.copy_() with it."
        )
    if aspect == "gradient":
        return (
            f"The backward pass takes {x} to be packed, or reads what the forward pass wrote to a "
            "copy. Call .contiguous() once in forward, and save that same tensor."
        )
    return (
        f"Use the strides of {x}, or call .contiguous() first. An output from empty_like() takes "
        "its input's order, so allocate it afterwards."
    )
