"""How far a result may be from a reference, going by the reference's own error."""

from math import ceil

import torch
from torch import Tensor

from stridecheck.conformance.rounding.tensors import (
    Mismatch,
    beyond,
    coarsest,
    distance,
    rounds,
    workable,
)

_TIMES = 4  # the reference's relative error
_OUTLIERS = 0.05  # of the elements: there it may have jumped, and not merely rounded
_MOST = 0.25  # beyond which its error says nothing of another implementation's
_LARGE, _MOST_SPREAD = 0.85, 8  # a quantile, and at most so many times the median


def tolerance_for(given: Tensor, exact: Tensor, terms: int) -> float:
    """A relative one. A kernel may add its `terms` one by one, where PyTorch adds them in pairs."""
    precision = coarsest([given.dtype])
    summing = min(precision.eps, torch.finfo(torch.float32).eps) * (terms / given.numel()) ** 0.5
    _, errors, steps = beyond(exact, given, unit := precision.eps / 8, None)
    rank = len(errors) - int(_OUTLIERS * given.numel())
    own = _TIMES * unit * float((errors / steps).kthvalue(rank).values) if rank > 0 else 0
    return float(max(precision.rounding, summing, own if own <= _MOST else 0))


def far_from_both(given: Tensor, exact: Tensor, got: Tensor, rtol: float) -> Mismatch:
    """With the errors from what the reference has `given`. An element near 0 may be what is left
    of terms as large as the other elements."""
    positions, errors, allowed = beyond(exact, got, rtol, None if rounds(got) else 0)
    if rtol and len(positions):
        sizes = workable(exact).abs().flatten().nan_to_num(0, 0)
        large = sizes.kthvalue(ceil(_LARGE * len(sizes))).values
        allowed = allowed.maximum(rtol * large.minimum(_MOST_SPREAD * sizes.median()))
    own = distance(given.flatten(), got.flatten())[positions]
    return Mismatch(positions, own, allowed).where(own.minimum(errors) > allowed)
