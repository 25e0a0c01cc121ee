"""The steps that every write is built from: refusing overlap, copying, and resolving bits."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from stridecheck.reference_impl.casting import cast
from stridecheck.reference_impl.dtypes import DType, float16, float32
from stridecheck.reference_impl.errors import Unspecified, Why
from stridecheck.reference_impl.layout import Layout, formats, overlap
from stridecheck.reference_impl.layout.overlap import Overlap
from stridecheck.reference_impl.layout.pointwise import broadcast_shape, stretched
from stridecheck.reference_impl.memory import allocate, overwrite, reserve
from stridecheck.reference_impl.ops.elements import kernels
from stridecheck.reference_impl.ops.elements.races import check_any_order
from stridecheck.reference_impl.ops.parsing import tensor_argument
from stridecheck.reference_impl.strided import Tensor


def refuse_broadcast(x: Tensor) -> None:
    if overlap.is_broadcast(x.layout):
        raise RuntimeError(
            f"cannot write to shape {x.shape} with strides {x.layout.strides}: "
            "a stride of 0 puts several elements at one address"
        )


def refuse_overlap(x: Tensor, sources: Sequence[Tensor], *, unless_full: bool) -> None:
    for source in sources:
        found = _overlap(x, source)
        if found is Overlap.PARTIAL or (found is Overlap.FULL and not unless_full):
            raise RuntimeError("cannot write to a tensor that overlaps one that is being read")


def _overlap(x: Tensor, source: Tensor) -> Overlap:
    if source is x:
        return Overlap.FULL
    if source.storage is not x.storage:
        return Overlap.UNPROVEN
    return overlap.between(x.layout, x.dtype.itemsize, source.layout, source.dtype.itemsize)


def refuse_to_grow(x: Tensor, sources: Sequence[Tensor]) -> None:
    shape = broadcast_shape([x.shape, *[source.shape for source in sources]])
    if shape != x.shape:
        raise RuntimeError(f"a result of shape {shape} does not fit in place in shape {x.shape}")


def refuse_other_dtype(out: Tensor | None, dtype: DType) -> None:
    if out is not None and tensor_argument(out).dtype is not dtype:
        raise RuntimeError(f"out must be {dtype.name}, not {out.dtype.name}")


@contextmanager
def stopping_halfway(x: Tensor) -> Iterator[None]:
    """An op that fails on one element may have written any of the others."""
    try:
        yield
    except (RuntimeError, IndexError):
        addresses = x.layout.addresses()
        x.storage.store(x.dtype, addresses, [None] * len(addresses))
        raise


def write_each(x: Tensor, sources: Sequence[Tensor], compute: Callable[..., list[Any]]) -> None:
    """Set each element of `x` from the matching elements of `sources`, which broadcast to it."""

    def values() -> list[Any]:
        matching = [source.with_layout(stretched(source.layout, x.shape)) for source in sources]
        result = compute(*[source.elements() for source in matching])
        check_any_order(x, result, matching, compute)
        return result

    overwrite(x, values)


def copy_into(x: Tensor, source: Tensor) -> None:
    """Broadcast and convert. Copying a view onto itself does nothing, and so is never refused."""
    same_bits = (x.conj_bit, x.neg_bit) == (source.conj_bit, source.neg_bit)
    same_dtype = x.dtype is source.dtype
    if x.storage is source.storage and x.layout == source.layout and same_dtype and same_bits:
        return
    if not same_dtype and _is_careless_conversion(x, source):
        raise Unspecified(Why.MISHANDLED)
    refuse_broadcast(x)
    refuse_overlap(x, [source], unless_full=True)
    refuse_to_grow(x, [source])
    if same_bits or same_dtype:
        write_each(x, [source], lambda values: cast(values, source.dtype, x.dtype))
    else:
        _convert_then_apply_bits(x, source)


def _is_careless_conversion(x: Tensor, source: Tensor) -> bool:
    """Some builds convert between packed float32 and float16 with a routine that ignores the
    negative bit and does not look for overlap."""
    if {x.dtype, source.dtype} != {float32, float16} or x.shape != source.shape or 0 in x.shape:
        return False
    one, other = x.layout, source.layout
    is_packed = one.is_dense() and (
        one.strides == other.strides or (one.is_contiguous() and other.is_contiguous())
    )
    return is_packed and (
        x.neg_bit != source.neg_bit or _overlap(x, source) is not Overlap.UNPROVEN
    )


def _convert_then_apply_bits(x: Tensor, source: Tensor) -> None:
    """The stored values are converted first, and a second pass over `x` makes up for the bits."""
    stored = Tensor(x.storage, x.layout, x.dtype)
    copy_into(stored, Tensor(source.storage, source.layout, source.dtype))
    if x.dtype.is_complex and x.conj_bit != source.conj_bit:
        write_each(stored, [Tensor(x.storage, x.layout, x.dtype, conj_bit=True)], list)
    if x.neg_bit != source.neg_bit and x.numel():
        write_each(stored, [stored], kernels.negate(x.dtype))


def copy_of(x: Tensor, dtype: DType) -> Tensor:
    """The values that `x` shows, in new storage that is laid out like it."""
    return allocate(formats.like(x.layout), dtype, lambda: cast(x.elements(), x.dtype, dtype))


def converted(x: Tensor, dtype: DType) -> Tensor:
    return x if x.dtype is dtype else copy_of(x, dtype)


def resolved(x: Tensor) -> Tensor:
    """Kernels know nothing of the conjugate and negative bits, and are handed a copy instead."""
    return copy_of(x, x.dtype) if x.conj_bit or x.neg_bit else x


def write_back(x: Tensor, written: Tensor) -> Tensor:
    """Finish a write to `written`, which is `resolved(x)`."""
    if written is not x:
        resize(x, Layout.contiguous(written.shape))
        copy_into(x, written)
    return x


def resize(out: Tensor, layout: Layout) -> None:
    """An `out` of the wrong shape takes the result's layout, at the offset that it already has."""
    if out.shape != layout.sizes:
        layout = layout._replace(offset=out.layout.offset)
        reserve(out.storage, layout.extent, out.dtype)
        out.layout = layout


def fill_from(x: Tensor, value: Tensor) -> None:
    """A 0-d value is read before anything is written, so it may lie inside `x`."""
    target = resolved(x)
    copy_into(target, copy_of(value, value.dtype))
    write_back(x, target)
