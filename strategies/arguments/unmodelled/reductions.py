"""Reductions, scans and sorting."""

from stridecheck.strategies.arguments.common import some_dims
from stridecheck.strategies.arguments.table import Call, arguments, call
from stridecheck.strategies.arguments.unmodelled.subjects import NUMBERS, subject
from stridecheck.strategies.draft import Draft


def _keepdim(d: Draft) -> dict[str, bool]:
    return {"keepdim": True} if d.one_in(3) else {}


@arguments("amax", "amin", "any", "all")
def extreme(d: Draft) -> Call:
    x = subject(d, dtypes=NUMBERS)
    return call(x, tuple(some_dims(d, x.ndim, d.between(1, x.ndim))), **_keepdim(d))


@arguments("mean", "var", "std", "logsumexp")
def statistic(d: Draft) -> Call:
    x = subject(d)
    return call(x, tuple(some_dims(d, x.ndim, d.between(1, x.ndim))), **_keepdim(d))


@arguments("linalg.vector_norm")
def norm(d: Draft) -> Call:
    x = subject(d)
    return call(x, d.pick((2, 1)), d.dim(x.ndim), **_keepdim(d))


@arguments("max", "min", "median", weight=2)
def chosen(d: Draft) -> Call:
    x = subject(d, dtypes=NUMBERS)
    return call(x) if d.one_in(5) else call(x, d.dim(x.ndim), **_keepdim(d))


@arguments("cumsum", "cummax", "cummin", "argsort", "count_nonzero")
def along(d: Draft) -> Call:
    x = subject(d, dtypes=NUMBERS)
    return call(x, d.dim(x.ndim))


@arguments("prod", "cumprod", "logcumsumexp")
def growing(d: Draft) -> Call:
    x = subject(d, small=True)
    return call(x, d.dim(x.ndim))


@arguments("sort", weight=2)
def sort(d: Draft) -> Call:
    x = subject(d, dtypes=NUMBERS)
    return call(
        x, dim=d.dim(x.ndim), **{key: True for key in ("descending", "stable") if d.one_in(3)}
    )


@arguments("topk", "kthvalue")
def ranked(d: Draft) -> Call:
    x = subject(d, dtypes=NUMBERS)
    dim = d.dim(x.ndim)
    return call(x, d.between(1, x.shape[dim]), dim)
