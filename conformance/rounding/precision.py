"""How much rounding a dtype excuses."""

from typing import NamedTuple

from stridecheck.reference_impl.dtypes import DTYPES

_EPS = {"float16": 2**-10, "bfloat16": 2**-7, "f": 2**-23, "d": 2**-52}


class Precision(NamedTuple):
    """Sums of half floats are kept in float32, so they need fewer of their own, coarse, steps."""

    eps: float

    @classmethod
    def of(cls, dtype: str) -> "Precision":
        return cls(_EPS.get(dtype) or _EPS.get(DTYPES[dtype].code, 0.0))

    @property
    def _is_half(self) -> bool:
        return self.eps > 1e-5

    @property
    def rounding(self) -> float:
        """The relative error that needs no further excuse."""
        return self.eps * (2 if self._is_half else 64)

    def worst_sum(self, terms: int) -> float:
        """The relative error of adding terms of one sign, in the worst order."""
        return terms * min(self.eps, _EPS["f"]) / 2

    @property
    def nudge(self) -> float:
        return self.eps * (1 if self._is_half else 2)

    @property
    def noise(self) -> float:
        """How many times the movement that nudging causes is excused."""
        return 4 if self._is_half else 8
