"""The values of a trial. They are the example's, unless those could hide a wrong read, or the
layout cannot hold them all."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from torch import Tensor

from stridecheck.conformance.calls.running.memory import repeated
from stridecheck.conformance.calls.running.runs import Values
from stridecheck.conformance.calls.running.values import distinct, is_dull, uneven
from stridecheck.conformance.rounding.tensors import rounds
from stridecheck.reports.gaps import NotChecked, Reason
from stridecheck.strategies.calls.arrangement import Arrangement, Numbers
from stridecheck.strategies.calls.trial import Trial

CHANGES = {"distinct": distinct, "uneven": uneven}
_MANY = 256  # elements, over which values may average out
Changes = Mapping[str, tuple[str, int]]  # by tensor: one of CHANGES, and its seed


def changes_for(examples: Mapping[str, Tensor], has_halves: bool) -> Changes:
    found = {name: "distinct" for name, x in examples.items() if is_dull(x)}
    for name, x in examples.items() if has_halves else ():
        if rounds(x) and not x.is_complex() and x.dim() > 1 and x.numel() >= _MANY:
            found.setdefault(name, "uneven")
    return {name: (change, seed) for seed, (name, change) in enumerate(found.items())}


class Variant(NamedTuple):
    is_distinct: bool = False
    overlaps: tuple[tuple[str, Numbers], ...] = ()  # strides, by tensor

    @classmethod
    def of(cls, trial: Trial) -> "Variant":
        return cls(trial.distinct, tuple((n, _strides(x)) for n, x in trial.layouts if x.overlaps))

    def values(self, examples: Mapping[str, Tensor], changes: Changes) -> Values:
        """Each is made once: which of two overlapping writes wins is left to chance."""
        overlaps, made = dict(self.overlaps), dict[str, Tensor]()

        def values(name: str, example: Tensor) -> Tensor:
            x = examples.get(name, example)
            if name in made and made[name].shape == x.shape:
                return made[name]
            if self.is_distinct and name in changes:
                change, seed = changes[name]
                x = made[name] = CHANGES[change](x, seed)
            if name in overlaps:
                if len(overlaps[name]) != x.dim():
                    raise NotChecked(Reason.OTHER_SHAPE())
                x = made[name] = repeated(x, overlaps[name])
            return x

        return values


@lru_cache(maxsize=1024)
def _strides(laid: Arrangement) -> Numbers:
    """Layouts that are expanded alike have one variant."""
    plain = Arrangement(laid.shape).having(expanded=laid["expanded"])
    return (laid if "overlapping" in laid else plain).layout.strides
