"""Where releases of PyTorch differ. The reference follows one at a time, by default the newest."""

import re
from enum import Enum, unique

from stridecheck.reference_impl.errors import BadInput

__all__ = ["follow"]

NEWEST = (2, 14)


@unique
class Change(Enum):
    """A behaviour, with the release that brought it. docs/semantics.md says what came before."""

    UNFOLD_CHECKS_SIZE = (2, 6), "unfold refuses a negative size on an empty tensor too"
    VIEW_REFUSES_BITS = (2, 6), "a tensor with a lazy bit cannot be viewed even as its own dtype"
    SET_CHECKS_FIRST = (2, 7), "set_ checks the offset, and unchanged sizes, before it moves"
    GATHER_TAKES_INT32 = (2, 8), "gather takes an int32 index"
    NO_KERNEL_CLASS = (2, 8), "a dtype that an op has no code for is a NotImplementedError"
    UNFLATTEN_CLASS = (2, 8), "unflatten of a 0-d tensor is a RuntimeError"
    ARANGE_CHECKS_AS_GIVEN = (2, 8), "arange checks its bounds and step before it truncates them"
    MASK_SKIPS_ITS_DIMS = (2, 9), "the items after a mask apply past all of its dimensions"
    WHOLE_SLICE_IGNORED = (2, 9), "a `:` past the last dimension is ignored"
    ARGMAX_CHECKS_DTYPE = (2, 9), "argmax and argmin refuse bool and complex before all else"
    CAT_CLASSES = (2, 9), "cat raises ValueError for no tensors, and TypeError for a wrong out"
    HUGE_INT_CLASS = (2, 9), "an element past the range of int64 is a ValueError"
    PAIRS_IGNORE_SIZE_1 = (2, 11), "view_as_complex takes an odd stride where the size is 1"
    ARANGE_CHECKS_STEP = (2, 13), "an int64 arange refuses a step that truncates to 0"
    ARANGE_COUNTS_FLOATS = (2, 14), "an int64 arange counts floats before it truncates them"
    BOOL_SIGN_CLASS = (2, 14), "a sign on a bool, or subtracting one, is a NotImplementedError"
    BFLOAT16_STAYS_NARROW = (2, 14), "bfloat16 with a complex number gives bcomplex32"

    def __init__(self, since: tuple[int, int], summary: str) -> None:
        self.since = since
        self.holds = since <= NEWEST

    def raises(self, new: type[Exception], old: type[Exception] = RuntimeError) -> type[Exception]:
        """The class of a refusal, for a change that only replaced it."""
        return new if self.holds else old


def follow(version: str | None) -> None:
    """Make the whole process follow a `torch.__version__`, or with None, the newest modelled."""
    release = NEWEST if version is None else release_of(version)
    for change in Change:
        change.holds = change.since <= release


def release_of(version: str) -> tuple[int, int]:
    """A nightly or a patch counts as the release whose number it bears."""
    found = re.match(r"(\d+)\.(\d+)", version)
    if not found:
        raise BadInput(f"{version!r} is not a version of torch, such as '2.13.0'")
    return int(found[1]), int(found[2])
