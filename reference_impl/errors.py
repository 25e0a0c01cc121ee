"""What the reference raises besides the refusals that it shares with PyTorch."""

from enum import Enum

REFUSALS = (RuntimeError, IndexError, ValueError, TypeError, OverflowError)


class Why(Enum):
    """The classes of program that have no defined result. docs/semantics.md lists each."""

    WRITE_ORDER = "the result of the write depends on the order of its elements"
    UNKNOWN_VALUE = "it computes with uninitialised memory, a NaN or a non-canonical bool"
    INEXACT = "the result is not exactly representable, so it depends on rounding"
    OUT_OF_RANGE = "a float is converted to an integer dtype that cannot hold it"
    NARROW_COMPLEX = "the result would be bcomplex32, a dtype that is not modelled"
    MISHANDLED = "eager PyTorch builds an invalid tensor here, or uses the wrong memory"
    NO_ANSWER = "eager CPU PyTorch lacks the kernel, crashes or hangs, even on packed tensors"


class Unspecified(Exception):
    """The step has no defined result, so no target can get it wrong."""

    def __init__(self, why: Why) -> None:
        super().__init__(why)
        self.why = why

    def __str__(self) -> str:
        return self.why.value


class BadInput(Exception):
    """Something that a user gave us cannot be used. The message names the cause."""


class NotPython(BadInput):
    """So running it would not help."""


class FailedAssertion(BadInput):
    """A case's own."""


class NoValues(Exception):
    """Elements were asked of a tensor that is tracked by its layout alone."""
