"""How far a result may be from a reference, going by the reference's own error."""

import torch
from torch import Tensor

from stridecheck.conformance.rounding.tensors import Mismatch, beyond, coarsest, distance, rounds

_TIMES = 4  # the reference's relative error
_OUTLIERS = 0.05  # of the elements: there it may have jumped, and not merely rounded
_MOST = 0.25  # beyond which its error says nothing of another implementation's


def tolerance_for(given: Tensor, exact: Tensor, terms: int) -> float:
    """A relative one. A kernel may add its `terms` one by one, where PyTorch adds them in pairs."""
    precision = coarsest([given.dtype])
    summing = min(precision.eps, torch.finfo(torch.float32).eps) * (terms / given.numel()) ** 0.5
    _, errors, steps = beyond(exact, given, unit := precision.eps / 8, None)
    rank = len(errors) - int(_OUTLIERS * given.numel())
    own = _TIMES * unit * float((errors / steps).kthvalue(rank).values) if rank > 0 else 0
    return float(max(precision.rounding, summing, own if own <= _MOST else 0))


def far_from_both(given: Tensor, exact: Tensor, got: Tensor, rtol: float) -> Mismatch:
    """With the errors from what the reference has `given`."""
    found = beyond(exact, got, rtol, None if rounds(got) else 0)
    errors = distance(given.flatten(), got.flatten())[found.positions]
    return found._replace(errors=errors).where(errors > found.allowed)
