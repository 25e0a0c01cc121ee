"""What one run of a report has shown. It is kept on disk, so it outlives a crash."""

import ctypes
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import torch
import xxhash
from torch import Tensor

from stridecheck.conformance.calls.running.results import Opaque, snapshot
from stridecheck.conformance.programs.oracles.on_torch.world import contents, over
from stridecheck.conformance.replay.plan import Key
from stridecheck.conformance.targets import observers
from stridecheck.conformance.tensors import has_memory, is_strided, whole_layout
from stridecheck.reference_impl.layout import Layout


class Seen(NamedTuple):
    """A tensor at one moment."""

    file: Path  # of its whole storage
    layout: Layout
    dtype: str
    bits: tuple[bool, bool]
    storage: int | None  # None for a copy, of which only the values count
    requires_grad: bool
    is_random: bool

    def tensor(self) -> Tensor:
        memory = torch.UntypedStorage.from_buffer(self.file.read_bytes(), dtype=torch.uint8)
        return over(memory, self.layout, self.dtype, self.bits)

    def force_on(self, x: Tensor) -> bool:
        """Give it these values behind autograd's back, if it lies as this one does."""
        storage, data = x.untyped_storage(), self.file.read_bytes()
        alike = (whole_layout(x), observers.dtype(x), storage.nbytes())
        if (fits := alike == (self.layout, self.dtype, len(data))) and contents(storage) != data:
            ctypes.memmove(storage.data_ptr(), data, len(data))
        return fits


class Event(NamedTuple):
    """A compiled call, or a backward pass. Anything but a tensor is seen as text."""

    function: str
    compiler: str
    given: dict[str, Any]
    seen: dict[str, Any] | None = None  # afterwards; None if it never ended
    error: str = ""
    excuse: str = ""  # why it cannot be compared
    random_state: Any = None  # afterwards
    drew: bool = False


def is_plain(x: Any) -> bool:
    return isinstance(x, Tensor) and is_strided(x) and x.is_cpu and has_memory(x)


class Journal:
    def __init__(self, folder: Path, run: object) -> None:
        self._folder, self._path = folder, folder / f"{run}.events"
        self.written = 0  # bytes

    def write(self, key: Key, event: Event) -> None:
        with self._path.open("ab") as file:
            pickle.dump((key, event), file)

    def read(self) -> dict[Key, Event]:
        pairs = []
        with suppress(EOFError, FileNotFoundError), self._path.open("rb") as file:
            while True:
                pairs.append(pickle.load(file))
        return dict(pairs)

    def see(self, part: Any, copied: bool = False, is_random: bool = False) -> Any:
        x = part
        if copied := copied or not is_plain(part):
            x = Opaque(type(part).__name__)
            with suppress(RuntimeError, TypeError):
                x = snapshot(part)
            if not is_plain(x):
                return x if isinstance(x, str | Opaque) else Opaque(type(part).__name__)
        storage = x.untyped_storage()
        data = contents(storage)
        if not (file := self._folder / xxhash.xxh3_128_hexdigest(data)).exists():
            self.written += file.write_bytes(data)
        number = None if copied else id(storage)
        form = whole_layout(x), observers.dtype(x), observers.bits(x)
        return Seen(file, *form, number, x.requires_grad, is_random)
