"""Save one object, and give a way to put it back."""

import array
import operator
import pickle
import random
import sys
from collections.abc import Callable, Iterator
from functools import partial
from types import FunctionType
from typing import Any

import torch
from torch import Tensor

from stridecheck.conformance.calls.state.references import (
    CONTAINERS,
    attributes,
    contents,
    is_record,
    is_theirs,
    names_in,
    read_slot,
    slots,
)
from stridecheck.conformance.tensors import has_memory, is_strided
from stridecheck.conformance.torch_internals.tensors import (
    forget_history,
    storage_id,
    version_of,
    version_restorer,
)

Undo = Callable[[], bool]  # returns whether there was anything to undo
_MOST_ARRAY_BYTES = 2**28
_INTEGERS = (torch.uint8, torch.int16, torch.int32, torch.int64)


def is_array(thing: Any) -> bool:
    return issubclass(type(thing), Tensor) or _is_numpys(thing, "numpy", "ndarray")


def is_mapped(thing: Any) -> bool:
    """Whether a write to it would change a file."""
    return _is_numpys(thing, "numpy", "memmap") and thing.flags.writeable


def lock_if_huge(thing: Any) -> bool:
    """A mapped file may be larger than memory, so it is made read-only in place of a copy."""
    if locks := is_mapped(thing) and thing.nbytes > _MOST_ARRAY_BYTES:
        thing.flags.writeable = False
    return bool(locks)


def off_disk(argument: Any) -> Any:
    """A process that crashes restores nothing, so a call never gets a file to write to."""
    return argument.copy("K") if is_mapped(argument) else argument


def values(thing: Any) -> Iterator[Undo]:
    """For what holds numbers."""
    kind = type(thing)
    if issubclass(kind, Tensor):
        yield from _tensor(thing)
    elif _is_numpys(thing, "numpy", "ndarray") and thing.flags.writeable:
        plain = sys.modules["numpy"].asarray(thing)
        yield _copied(plain, plain.copy(), type(plain).tobytes, ...)
    elif kind in (bytearray, array.array):
        yield _copied(thing, thing[:], bytes, slice(None))
    elif kind is torch.Generator:
        yield keeping(thing.get_state, thing.set_state, torch.equal)
    elif issubclass(kind, random.Random) and not issubclass(kind, random.SystemRandom):
        yield keeping(thing.getstate, thing.setstate)
    elif _is_numpys(thing, "numpy.random", "Generator"):
        yield _attribute(thing.bit_generator, "state", pickle_alike)
    elif _is_numpys(thing, "numpy.random", "RandomState"):
        yield keeping(partial(thing.get_state, legacy=False), thing.set_state, pickle_alike)


def variables(thing: Any) -> Iterator[Undo]:
    """For what refers to other things."""
    kind = type(thing)
    if kind is FunctionType:
        for cell in thing.__closure__ or ():
            write = partial(setattr, cell, "cell_contents")
            yield keeping(partial(contents, cell), write, operator.is_)
        scope = thing.__globals__ if is_theirs(thing.__globals__.get("__name__")) else {}
        for name in scope.keys() & names_in(thing.__code__):
            yield keeping(partial(scope.get, name), partial(scope.__setitem__, name), operator.is_)
    elif issubclass(kind, type) and is_theirs(thing.__module__):
        for name in vars(thing):
            write = partial(setattr, thing, name)
            yield keeping(partial(vars(thing).get, name), write, operator.is_)
    elif is_record(kind):
        held_in = [attributes(thing)] if kind.__dictoffset__ else []
        for held in [thing] * issubclass(kind, CONTAINERS) + held_in:
            base = _base(held)
            yield keeping(partial(_items, base, held), partial(_refill, base, held), _hold_the_same)
        for slot in slots(kind):
            read, write = partial(read_slot, slot, thing), partial(_write_slot, slot, thing)
            yield keeping(read, write, operator.is_)


def keeping(read: Callable[[], Any], write: Callable[[Any], Any], equal: Any = operator.eq) -> Undo:
    saved = read()

    def undo() -> bool:
        if moved := not equal(read(), saved):
            write(saved)
        return moved

    return undo


def pickle_alike(one: Any, other: Any) -> bool:
    return pickle.dumps(one) == pickle.dumps(other)


def _is_numpys(thing: Any, module: str, name: str) -> bool:
    return issubclass(type(thing), getattr(sys.modules.get(module), name, ()))


def _attribute(owner: Any, name: str, equal: Any = operator.is_) -> Undo:
    return keeping(partial(getattr, owner, name), partial(setattr, owner, name), equal)


def _write_slot(slot: Any, owner: Any, value: Any) -> None:
    slot.__delete__(owner) if value is slot else slot.__set__(owner, value)


def _copied(buffer: Any, saved: Any, as_bytes: Any, whole: Any) -> Undo:
    def undo() -> bool:
        if moved := as_bytes(buffer) != as_bytes(saved):
            buffer[whole] = saved
        return bool(moved)

    return undo


def _base(container: Any) -> Any:
    """A subclass may refuse to be changed. An OrderedDict keeps its order apart from its items."""
    homes = ("builtins", "collections")
    return next(base for base in type(container).__mro__ if base.__module__ in homes)


def _items(base: Any, container: Any) -> list[Any]:
    items = [*base.__iter__(container)]
    return [*items, *base.values(container)] if issubclass(base, dict) else items


def _hold_the_same(one: list[Any], other: list[Any]) -> bool:
    return len(one) == len(other) and all(map(operator.is_, one, other))


def _refill(base: Any, container: Any, items: list[Any]) -> None:
    base.clear(container)
    if issubclass(base, dict):
        for key, value in zip(items, items[len(items) // 2 :]):
            base.__setitem__(container, key, value)
    else:
        (base.update if base is set else base.extend)(container, items)


def _tensor(x: Tensor) -> Iterator[Undo]:
    """The version goes back too, so that a graph which has saved the tensor stays valid."""
    if torch.nn.parameter.is_lazy(x) or x.is_meta:
        return
    if is_strided(x) and has_memory(x):
        bits = _bits_of(x)
        yield partial(_reset_memory, bits, bits.clone(), x.untyped_storage().nbytes())
        yield keeping(lambda: x.data, partial(setattr, x, "data"), _lie_alike)
    elif not x.is_inference():
        yield partial(_reset_whole, x, x.detach().clone(), version_of(x))
    if not x.is_inference():
        restore = version_restorer(x)
        yield keeping(lambda: version_of(x), lambda _: restore())
    if x.is_leaf:  # until a value that requires a gradient is written to it
        yield keeping(lambda: x.is_leaf, lambda _: forget_history(x))
        yield _attribute(x, "requires_grad")
    if x.is_leaf or x.retains_grad:
        yield _attribute(x, "grad")


def _bits_of(x: Tensor) -> Tensor:
    """Each cell of its memory once, as integers: 0.0 and -0.0 are not the same."""
    parts, storage = -(-x.element_size() // 8), x.untyped_storage()
    dtype = _INTEGERS[(x.element_size() // parts).bit_length() - 1]
    sizes = [size if stride else min(size, 1) for size, stride in zip(x.shape, x.stride())]
    layout = (*sizes, parts), (*(stride * parts for stride in x.stride()), 1)
    with torch.inference_mode(False):
        bits = torch.empty(0, dtype=dtype, device=storage.device)
        if storage.nbytes():  # it may have been freed
            bits.set_(storage, int(x.storage_offset()) * parts, *layout)
    is_whole = bits.is_contiguous() and not (
        bits.nbytes % 8 or bits.storage_offset() * bits.itemsize % 8
    )
    return bits.view(-1).view(torch.int64) if is_whole and bits.numel() else bits  # quicker


def _reset_memory(bits: Tensor, saved: Tensor, size: int) -> bool:
    if bits.untyped_storage().nbytes() < size:
        bits.untyped_storage().resize_(size)
    if written := not torch.equal(bits, saved):
        bits.copy_(saved)
    return written


def _lie_alike(*both: Tensor) -> bool:
    one, other = (
        (storage_id(x.untyped_storage()), x.shape, x.stride(), x.storage_offset(), x.dtype)
        for x in both
    )
    return one == other


def _reset_whole(x: Tensor, saved: Tensor, version: int) -> bool:
    """For a tensor whose memory cannot be read, such as a sparse one."""
    if moved := version_of(x) != version:
        with torch.no_grad():
            (x.resize_as_sparse_(saved) if "sparse" in str(x.layout) else x).copy_(saved)
    return moved
