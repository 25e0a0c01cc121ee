"""A way to lay out a tensor, told as its departures from a fresh contiguous copy."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import cycle

from stridecheck.reference_impl.layout.core import Layout
from stridecheck.reference_impl.text import brief

Numbers = tuple[int, ...]

# Plainest first. The comments say what each trait's numbers are.
TRAITS = (
    "permuted",  # the dimensions, outermost first
    "gapped",  # the unused cells after each element
    "padded",  # pairs of a dimension and the unused cells after each of its slices
    "offset",  # the unused cells before the first element
    "expanded",  # the dimensions of stride 0
    "overlapping",  # pairs of a dimension and its stride, which is shorter than a slice
    "size_one",  # the stride of all the dimensions of size 1, or of each
    "conjugate",
    "negative",  # as `z.conj().imag` has it, so always gapped and offset too
    "far",  # the dimension whose last slice is out of reach of a 32-bit index
    "shared",  # in one storage with other tensors, just as the example is
)
# The likeliest in real use first. Memory is shared only as the user's own example has it.
_BY_RARITY = (
    *("shared", "permuted", "padded", "expanded", "gapped", "offset"),
    *("size_one", "overlapping", "conjugate", "far", "negative"),
)
RAREST = len(_BY_RARITY)
_WRITTEN = re.compile(rf"\s*shape(=[0-9,]+)?(\s+({'|'.join(TRAITS)})(=[0-9,]+)?)*\s*")
ALIGNED = 16  # cells
_MOST_UNUSED = 2**24  # cells in one gap of a stored layout
_PAGE = 4096  # cells, beyond which an offset says nothing of alignment
_FARTHEST_STRIDE = 2**31 - 2**20  # from 2**31, Triton takes a stride as 64 bits


@dataclass(frozen=True)
class Arrangement:
    shape: Numbers
    traits: tuple[tuple[str, Numbers], ...] = ()  # in the order of TRAITS

    @staticmethod
    @lru_cache(maxsize=1024)
    def packed(shape: Numbers) -> "Arrangement":
        """One that has its layout worked out already, most likely."""
        return Arrangement(shape)

    @classmethod
    @lru_cache(maxsize=1024)
    def like(cls, layout: Layout) -> "Arrangement":
        """With this layout's strides, and its offset within a page."""
        shape, strides, offset = layout
        laid = cls(shape)
        slots = [dim for dim in laid.long_dims if strides[dim]]
        moving = sorted(slots, key=lambda dim: -strides[dim])
        moved = dict(zip(slots, moving))
        traits = {
            "permuted": tuple(moved.get(d, d) for d in range(len(shape))) * (moving != slots),
            "offset": ((offset - 1) % _PAGE + 1,) * bool(offset),
            "expanded": tuple(dim for dim in laid.long_dims if not strides[dim]),
        }
        reach = 1
        for dim in reversed(moving):
            if (unused := strides[dim] - reach) > 0:
                name, numbers = ("gapped", (unused,)) if reach == 1 else ("padded", (dim, unused))
                traits[name] = traits.get(name, ()) + numbers
            elif unused:
                traits["overlapping"] = (*traits.get("overlapping", ()), dim, strides[dim])
            reach = _reach(reach, shape[dim], strides[dim])
        laid = laid.having(**{name: numbers for name, numbers in traits.items() if numbers})
        others = tuple(stride for size, stride in zip(shape, strides) if size == 1)
        return laid if laid.layout.strides == strides else laid.having(size_one=others)

    @classmethod
    def parse(cls, text: str) -> "Arrangement":
        """The inverse of `str`. Raises ValueError."""
        if not _WRITTEN.fullmatch(text):
            wanted = f"a shape, and any of {', '.join(TRAITS)}"
            raise ValueError(f"{brief(text.strip())} is not a layout, which has {wanted}")
        words = dict(word.partition("=")[::2] for word in text.split())
        found = {name: tuple(map(int, filter(None, words[name].split(",")))) for name in words}
        laid = cls(found.pop("shape")).having(**found)
        unused = laid["gapped"] + laid["padded"] + laid["offset"] + laid["overlapping"]
        if not laid.is_valid() or max(unused, default=0) > _MOST_UNUSED:
            raise ValueError(f"no tensor has the layout {text!r}")
        return laid

    def __str__(self) -> str:
        return " ".join(
            f"{name}={','.join(map(str, numbers))}".removesuffix("=")
            for name, numbers in (("shape", self.shape), *self.traits)
        )

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Arrangement, (self.shape, self.traits)

    def __contains__(self, trait: str) -> bool:
        return trait in self.names

    def __getitem__(self, trait: str) -> Numbers:
        return dict(self.traits).get(trait, ())

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.traits)

    @property
    def long_dims(self) -> list[int]:
        return [dim for dim, size in enumerate(self.shape) if size > 1]

    @property
    def order(self) -> Numbers:
        return self["permuted"] or tuple(range(len(self.shape)))

    def having(self, **traits: Numbers) -> "Arrangement":
        every = dict(self.traits) | traits
        return Arrangement(self.shape, tuple((n, every[n]) for n in TRAITS if n in every))

    def without(self, trait: str) -> "Arrangement":
        return Arrangement(
            self.shape, tuple(t for t in self.traits if t[0] not in (trait, "shared"))
        )

    def is_valid(self) -> bool:
        dims = {*self["padded"][::2], *self["overlapping"][::2], *self["expanded"], *self["far"]}
        single = [name for name in ("gapped", "offset", "far") if name in self]
        uneven = "padded" in self or "size_one" in self
        as_imag = self["gapped"] == self["offset"] == (1,) and not uneven
        return (
            all(number >= 0 for _, numbers in self.traits for number in numbers)
            and all(size > 0 for size in self.shape)
            and all(len(self[name]) == 1 for name in single)
            and len(self["padded"]) % 2 == len(self["overlapping"]) % 2 == 0
            and ("size_one" not in self or len(self["size_one"]) in {1, self.shape.count(1) or 1})
            and dims <= set(self.long_dims)
            and sorted(self.order) == list(range(len(self.shape)))
            and ("negative" not in self or as_imag)
            and ("far" not in self or len(self.traits) == 1)
        )

    @cached_property
    def layout(self) -> Layout:
        strides, reach = [0] * len(self.shape), 1 + sum(self["gapped"])
        padding, short = (dict(zip(self[t][::2], self[t][1::2])) for t in ("padded", "overlapping"))
        ones = dict(
            zip((d for d, size in enumerate(self.shape) if size == 1), cycle(self["size_one"]))
        )
        for dim in reversed(self.order):
            if dim in ones:
                strides[dim] = ones[dim]
            elif dim not in self["expanded"] + self["far"]:
                strides[dim] = short.get(dim, reach + padding.get(dim, 0))
                reach = _reach(reach, self.shape[dim], strides[dim])
        for dim in self["far"]:  # past 2**32 if it can be, for the sake of unsigned indices
            wanted = (2**32 // (self.shape[dim] - 1) // ALIGNED + 1) * ALIGNED
            strides[dim] = max(min(wanted, _FARTHEST_STRIDE), reach)
        return Layout(self.shape, tuple(strides), sum(self["offset"]))

    @cached_property
    def overlaps(self) -> bool:
        """Whether elements share cells. In `x[:, ::2]`, a short stride may only drop a gap."""
        if "overlapping" not in self:
            return "expanded" in self
        extent, strides = 1, self.layout.strides
        for dim in sorted(self.long_dims, key=strides.__getitem__):
            if strides[dim] < extent:
                return True
            extent += (self.shape[dim] - 1) * strides[dim]
        return False

    @cached_property
    def cells(self) -> int:
        """From the storage's start to the last element, or to where a packed one would be."""
        layout = self.layout
        return max(layout.extent, layout.offset + layout.numel)

    def near(self) -> "Arrangement":
        """A far one with short strides in the same order. Any other is its own."""
        for dim in self["far"]:
            laid, (first, *others) = Arrangement(self.shape), self.long_dims
            if not others:
                return laid.having(gapped=(1,))
            if dim != first:
                laid = laid.having(permuted=(dim, *(d for d in self.order if d != dim)))
            return laid.padded_after(dim)
        return self

    def padded_after(self, dim: int, most: int = ALIGNED) -> "Arrangement":
        """The padding is no longer than a slice, so it at most doubles the memory."""
        return self.having(padded=(dim, min(most, self.layout.strides[dim])))

    def plainer(self) -> Iterator["Arrangement"]:
        """Each with a trait less, and then each with a plainer form of one trait."""
        if "shared" in self:  # its other traits are the example's
            return iter([self.without("shared")])
        candidates = [self.near(), *map(self.without, reversed(self.names))]
        candidates += [self.having(**{n: (1,)}) for n in ("gapped", "offset") if n in self]
        candidates += [self.having(expanded=(dim,)) for dim in self["expanded"]]
        apart = self.without("overlapping")
        for dim in self["overlapping"][:1]:
            candidates += [apart.padded_after(dim), apart.having(expanded=(dim,))]
        inner = [d for d in self.order if d in self.long_dims and d not in self["expanded"]][-1:]
        if list(self["padded"][::2]) == inner != []:  # which is a gap after each element
            candidates.append(self.without("padded").having(gapped=(1,)))
        if "permuted" in self and len(self.long_dims) > 1:
            candidates.append(self.having(permuted=self.swapping(*self.long_dims[-2:])))
        return (
            laid for laid in candidates if laid.complexity < self.complexity and laid.is_valid()
        )

    def swapping(self, one: int, other: int) -> Numbers:
        """The order in which these two dimensions have changed places."""
        return tuple({one: other, other: one}.get(d, d) for d in range(len(self.shape)))

    @property
    def rarity(self) -> int:
        return 1 if "shared" in self else sum(1 + _BY_RARITY.index(name) for name in self.names)

    @property
    def complexity(self) -> tuple[int, int, int]:
        moved = sum(abs(dim - at) * (len(self.shape) - at) for at, dim in enumerate(self.order))
        amounts = sum(self["gapped"] + self["offset"]) + len(self["expanded"])
        weight = sum(2 ** TRAITS.index(name) for name in self.names)
        return weight, moved, amounts


def _reach(inner: int, size: int, stride: int) -> int:
    """The stride that the next dimension out has if it is dense."""
    return (size - 1) * stride + max(inner, stride)
