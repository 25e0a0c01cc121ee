"""Arguments for the ops that join tensors, or move elements around within one."""

from functools import reduce

from stridecheck.reference_impl.layout import Shape
from stridecheck.reference_impl.layout.core import replaced
from stridecheck.reference_impl.promotion import promote
from stridecheck.reference_impl.registry import Form
from stridecheck.reference_impl.strided import Tensor
from stridecheck.strategies.arguments.elements import operands
from stridecheck.strategies.arguments.table import Call, arguments, call
from stridecheck.strategies.draft import Draft
from stridecheck.strategies.patterns import ANY_RANK


def _small(d: Draft, ranks: range) -> Tensor:
    return d.tensor(ranks, where=lambda x: x.numel() <= d.reach.room // 2)


def _joined(d: Draft, parts: list[Tensor], dim: int, shape: Shape) -> Call:
    dtype = operands.allowed(d, reduce(promote, [x.dtype for x in parts]))
    out = operands.with_out(d, shape, dtype)
    if d.invalid:
        out = {"out": operands.bad_out(d, shape, dtype)}
    tensors = d.pick((list, tuple))(d.shuffled(parts))
    return call(tensors, dim, **out) if dim or d.one_in(2) else call(tensors, **out)


def _refused_join(d: Draft, x: Tensor) -> Call:
    way = d.below(4)
    if way == 0:
        return call([x, x], d.outside(x.ndim + 1))
    if way == 1:
        return call([x, d.operand((2, *x.shape), x.dtype)])
    return call([]) if way == 2 else call([d.operand((), x.dtype), x])


@arguments("cat", weight=6)
def cat(d: Draft) -> Call:
    x = _small(d, ANY_RANK[4 if d.one_in(4) else 1 :])  # these ranks have memory formats to keep
    if d.invalid and not d.one_in(3):
        return _refused_join(d, x)
    dim = d.dim(x.ndim)
    at = dim % x.ndim
    parts = [x]
    for _ in range(d.pick((1, 1, 2, 0))):
        shape = replaced(x.shape, at, d.pick((1, 2, 0))) if d.one_in(3) else x.shape
        parts.append(x if d.one_in(4) else d.operand(shape, operands.companion(d, x)))
    shape = replaced(x.shape, at, sum(part.shape[at] for part in parts))
    if d.one_in(12):
        parts.append(d.operand((0,), x.dtype))
    return _joined(d, parts, dim, shape)


@arguments("stack", weight=2)
def stack(d: Draft) -> Call:
    x = _small(d, range(d.reach.max_rank))
    if d.invalid and not d.one_in(3):
        return _refused_join(d, x)
    dim = d.dim(x.ndim + 1)
    at = dim % (x.ndim + 1)
    parts = [x, *[d.operand(x.shape, operands.companion(d, x)) for _ in range(d.pick((1, 2, 0)))]]
    return _joined(d, parts, dim, (*x.shape[:at], len(parts), *x.shape[at:]))


def some_dims(d: Draft, rank: int) -> tuple[int, ...]:
    """Distinct dimensions, and now and then none. For a call to refuse: one twice, or outside."""
    count = rank or 1
    if d.invalid:
        return d.pick(((d.outside(count),), (0, -count)))
    chosen = d.shuffled(range(count))[: d.pick((1, 1, 2, 2, 3, 5, 0))]
    return tuple([d.signed(dim, count) for dim in chosen])


@arguments("flip", weight=4)
def flip(d: Draft) -> Call:
    x = d.tensor()
    dims = some_dims(d, x.ndim)
    if dims and d.one_in(3):
        return call(x, *dims).only(Form.METHOD)
    return call(x, dims=dims) if d.one_in(6) else call(x, dims)


@arguments("roll", weight=2)
def roll(d: Draft) -> Call:
    x = d.tensor()

    def shift() -> int:
        return d.pick((1, -1, 2, 0, 7, -5))

    if d.invalid:
        return d.pick((call(x, 1, d.outside(x.ndim or 1)), call(x, (1, 1), 0), call(x, ())))
    if not x.shape or d.one_in(4):
        return call(x, shift())
    if d.one_in(3):
        return call(x, (shift(), shift()), (d.dim(x.ndim), d.dim(x.ndim)))
    return call(x, shift(), d.dim(x.ndim))
