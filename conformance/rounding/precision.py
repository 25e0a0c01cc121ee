"""How much rounding a dtype excuses."""

from typing import TYPE_CHECKING, NamedTuple, TypeVar

from stridecheck.reference_impl.dtypes import DTYPES

if TYPE_CHECKING:
    from torch import Tensor

Amount = TypeVar("Amount", float, "Tensor")
_EPS = {"float16": 2**-10, "bfloat16": 2**-7, "f": 2**-23, "d": 2**-52}


class Precision(NamedTuple):
    """Sums of half floats are kept in float32, so they need fewer of their own, coarse, steps."""

    eps: float
    slack: float = 1  # scales the excuse that noise gives

    @classmethod
    def of(cls, dtype: str) -> "Precision":
        return cls(_EPS.get(dtype) or _EPS.get(DTYPES[dtype].code, 0.0))

    @property
    def is_half(self) -> bool:
        return self.eps > 1e-5

    @property
    def rounding(self) -> float:
        """The relative error that needs no further excuse."""
        return self.eps * (2 if self.is_half else 64)

    @property
    def nudge(self) -> float:
        return self.eps * (1 if self.is_half else 2)

    def allowed(self, size: float, moved: Amount) -> Amount:
        """The error that is excused in an element of this size, which nudging has `moved`."""
        return moved * (self.slack * (4 if self.is_half else 8)) + self.rounding * size
