"""Small scopes, enumerated in full: every layout, with every argument, for each layout op.

A scope is cut into parts that can be checked apart, each a few seconds' work at most.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

from stridecheck.reference_impl.dtypes import DTYPES, DType, Kind, complex64, float32
from stridecheck.reference_impl.layout import Layout, Shape
from stridecheck.reference_impl.program import Const, Program, Ref, Step
from stridecheck.reference_impl.registry import OPS, Family
from stridecheck.strategies.every_argument import (
    BOUND,
    EVERY_ARGUMENT,
    Arguments,
    shapes_holding,
    tuples,
)
from stridecheck.strategies.inputs import storage_step

__all__ = ["SCOPES", "Scope"]

_STEPS_IN_A_PROGRAM = 200
_STEPS_IN_A_PART = 15_000
_INPUT = "x"

Every = Callable[[Layout], Arguments]


@dataclass(frozen=True)
class Sweep:
    """Some ops, on every layout that has one of these ranks, sizes and strides."""

    what: str
    ops: dict[str, Every]
    ranks: Sequence[int]
    sizes: Sequence[int]
    strides: Sequence[int]
    offset: int = 0
    dtype: DType = float32
    through: tuple[str, ...] = ()  # views that the input is taken through, to set a lazy bit
    only_empty: bool = False

    def __str__(self) -> str:
        return (
            f"{self.what}: {'empty ' * self.only_empty}tensors of rank {_listed(self.ranks)}, "
            f"sizes {_listed(self.sizes)}, strides {_listed(self.strides)}, offset {self.offset}"
        )

    def shapes(self) -> list[Shape]:
        every = (shape for rank in self.ranks for shape in product(self.sizes, repeat=rank))
        return [shape for shape in every if 0 in shape or not self.only_empty]

    def programs(self, layout: Layout, ops: Iterable[str]) -> Iterator[Program]:
        """Steps that leave the input alone share a program. Any other has one to itself."""
        setup = self._setup(layout)
        shared: list[Step] = []
        for op in ops:
            for arguments in self.ops[op](layout):
                step = _step(op, arguments)
                if OPS[op].family is Family.RESTRIDE:
                    yield _program(setup, [step])
                else:
                    shared.append(step)
        for start in range(0, len(shared), _STEPS_IN_A_PROGRAM):
            yield _program(setup, shared[start : start + _STEPS_IN_A_PROGRAM])

    def _setup(self, layout: Layout) -> tuple[Step, ...]:
        held = max(layout.extent, layout.offset) + 1
        steps = [storage_step("s0", self.dtype, held, first=1, ops=OPS)]
        for op in ("as_strided", *self.through):
            args = (Ref(steps[-1].results[0]), *(layout if op == "as_strided" else ()))
            steps.append(Step(op, OPS[op].forms[0], args, (), f"s{len(steps)}"))
        return (*steps[:-1], steps[-1]._replace(result=_INPUT))


def _listed(values: Sequence[int]) -> str:
    if isinstance(values, range):
        return f"{values[0]} to {values[-1]}"
    return "/".join(map(str, values))


def _step(op: str, arguments: tuple[object, ...]) -> Step:
    keywords = arguments[-1] if arguments else None
    form = OPS[op].forms[0]
    if isinstance(keywords, dict):
        return Step(op, form, (Ref(_INPUT), *arguments[:-1]), tuple(keywords.items()), None, True)
    return Step(op, form, (Ref(_INPUT), *arguments), (), None, True)


def _program(setup: tuple[Step, ...], body: list[Step]) -> Program:
    return Program(setup, (_INPUT,), tuple(body), (), ((_INPUT,),))


class Scope:
    def __init__(self, *sweeps: Sweep, arguments: str = "") -> None:
        self._sweeps = sweeps
        self.bound = "\n".join(filter(None, [*map(str, sweeps), arguments]))
        self.ops = tuple(dict.fromkeys(op for sweep in sweeps for op in sweep.ops))

    @property
    def parts(self) -> int:
        return len(self._parts)

    def programs(self, part: int, ops: Collection[str] | None = None) -> Iterator[Program]:
        """The programs of one part, counted from 0, for `ops` or for every op."""
        sweep, shape, share = self._parts[part]
        chosen = [op for op in sweep.ops if ops is None or op in ops]
        for strides in list(product(sweep.strides, repeat=len(shape)))[share] if chosen else ():
            yield from sweep.programs(Layout(shape, strides, sweep.offset), chosen)

    @cached_property
    def _parts(self) -> list[tuple[Sweep, Shape, slice]]:
        """A part is a share of the strides of one shape. The arguments depend on the shape only."""
        parts = []
        for sweep in self._sweeps:
            for shape in sweep.shapes():
                layout = Layout.contiguous(shape)
                each = sum(1 for every in sweep.ops.values() for _ in every(layout))
                layouts = len(sweep.strides) ** len(shape)
                shares = min(-(-each * layouts // _STEPS_IN_A_PART), layouts)
                parts += [(sweep, shape, slice(at, None, shares)) for at in range(shares)]
        return parts


def _new_shapes(rank: int, largest_empty: int, inferred: bool = False) -> Every:
    """Every shape with the right number of elements, and if `inferred`, each size as -1."""

    def every(layout: Layout) -> Arguments:
        shapes = shapes_holding(layout.numel, rank, largest_empty)
        if inferred:
            asked = [(*s[:at], -1, *s[at + 1 :]) for s in shapes for at in range(len(s))]
            wrong = [(layout.numel + 1,), (-2, layout.numel // -2)]  # the second may multiply out
            shapes = [*shapes, *dict.fromkeys(asked), *wrong]
        return [(shape,) for shape in shapes]

    return every


def _some(names: str) -> dict[str, Every]:
    return {op: EVERY_ARGUMENT[op] for op in names.split()}


def _integer_dtypes(layout: Layout) -> Arguments:
    return [(Const(name),) for name, dtype in DTYPES.items() if dtype.kind is Kind.INT]


def _own_storage(layout: Layout) -> Arguments:
    """For `set_`, which works out a negative stride from the dimensions after it."""
    for sizes in tuples((1, 2), 3):
        for strides in product((-1, 1, 2), repeat=len(sizes)):
            yield (Ref(_INPUT), 0, sizes, strides)


_RESHAPES = ("view", "reshape")
_ALL = EVERY_ARGUMENT | dict.fromkeys((*_RESHAPES, "view_copy"), _new_shapes(3, 2, inferred=True))
_TO_RANK_3 = dict.fromkeys(_RESHAPES, _new_shapes(3, 2))
_RETYPED = {"view": _integer_dtypes, **_some("view_as_complex")}
_COMPLEX = _some("real imag view_as_real conj H")
_FORMATS = _some("clone contiguous is_contiguous to zeros_like")
_CORE = _some(
    "transpose permute movedim squeeze unsqueeze flatten select narrow diagonal unfold unbind "
    "split chunk hsplit vsplit dsplit T mT H ravel"
)
_FULL = Sweep(
    "view and reshape, to rank 4 or less",
    dict.fromkeys(_RESHAPES, _new_shapes(4, 4)),
    ranks=range(4),
    sizes=range(1, 5),
    strides=range(13),
)

SCOPES = {
    "default": Scope(
        Sweep("every layout op of one tensor", _ALL, range(3), range(4), (0, 1, 3), offset=1),
        Sweep("the same, conjugated", _ALL, range(3), (1, 2), (1, 3), 0, complex64, ("conj",)),
        Sweep("the main views", _CORE, (3,), range(3), (1, 4), offset=1),
        Sweep("view and reshape, to rank 3 or less", _TO_RANK_3, range(4), range(1, 4), range(6)),
        Sweep("views of floats as other dtypes", _RETYPED, range(3), range(5), range(5)),
        Sweep("views of complex numbers", _COMPLEX, range(3), range(4), range(4), 1, complex64),
        Sweep("memory formats", _FORMATS, (4,), (1, 2), (0, 1, 2, 4)),
        Sweep("memory formats", _FORMATS, (5,), (1, 2), (1, 2)),
        Sweep("set_ within a storage", {"set_": _own_storage}, (1,), (7, 8), (1,)),
        arguments=BOUND,
    ),
    "full": Scope(_FULL, replace(_FULL, sizes=range(5), strides=range(3), only_empty=True)),
}
