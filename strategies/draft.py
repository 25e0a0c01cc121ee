"""A program under construction. It runs on the reference as it grows, so that arguments can be
built for the tensors at hand."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from stridecheck.reference_impl.dtypes import DType, float64, int32, int64
from stridecheck.reference_impl.errors import Unspecified
from stridecheck.reference_impl.layout import Layout, Shape
from stridecheck.reference_impl.memory_formats import MemoryFormat
from stridecheck.reference_impl.program import Const, Ref, Step
from stridecheck.reference_impl.program.beyond import Evaluate
from stridecheck.reference_impl.program.interpret import Scope
from stridecheck.reference_impl.program.trace import REFERENCE, Moment, Recorder
from stridecheck.reference_impl.registry import OPS, Form
from stridecheck.reference_impl.strided import Tensor
from stridecheck.strategies.choices import Choices
from stridecheck.strategies.inputs import (
    LONGEST_LITERAL,
    known_storage,
    literal_steps,
    storage_steps,
    view_steps,
    written_out,
)
from stridecheck.strategies.patterns import ANY_RANK, draw_layout
from stridecheck.strategies.reach import NEAR, Reach
from stridecheck.strategies.vocabulary import Vocabulary

_ROUND = 20  # a storage's values start at 1, 21, 41 and so on, so that few storages differ
# Where wide values start: past what float32, int32 and float64 hold, or just short of it.
_WIDE = {
    int64: (2**31 - 2, 2**40 + 1, -(2**33) - 1, 2**53 + 1, 2**32 + 2**31),
    float64: (2**24 + 1, 2**31 - 2, 2**33 + 1, -(2**26) - 1),
    int32: (2**24 + 1, 2**30 + 1),
}


class Abandon(Exception):
    """The step being drawn cannot be built from this vocabulary."""


class Draft(Choices):
    def __init__(
        self,
        choose: Choices,
        vocabulary: Vocabulary,
        stepwise: bool = True,
        evaluate: Evaluate = REFERENCE.call,
        reach: Reach = NEAR,
    ) -> None:
        super().__init__(choose.below)
        self.reach = reach
        self.vocabulary = vocabulary
        self.invalid = False  # whether the step being drawn should be one that is refused
        self.setup: list[Moment] = []
        self.body: list[Moment] = []
        self.inputs: list[str] = []
        self.literals: set[str] = set()  # the inputs whose values matter
        self.outer: Scope = {}
        self.scope: Scope = {}
        self.live: list[Tensor] = []
        self._numbers = itertools.count(1)
        # Not `self.fresh`: a cycle would leave every draft to the garbage collector.
        self.recorder = Recorder(stepwise, map("v{}".format, self._numbers).__next__, evaluate)
        self._refs: dict[int, Ref] = {}
        self._next_value = 1
        self.usual_dtype = self.dtype()

    # What argument generators use.

    def tensor(
        self,
        ranks: Sequence[int] = ANY_RANK,
        dtypes: Sequence[DType] | None = None,
        *,
        where: Callable[[Tensor], bool] | None = None,
        otherwise: Callable[[], Tensor] | None = None,
    ) -> Tensor:
        """A live tensor that fits, mostly the newest; failing that `otherwise()` or a new input."""
        fitting = [
            x
            for x in self.live
            if len(x.layout.sizes) in ranks
            and (dtypes is None or x.dtype in dtypes)
            and (where is None or where(x))
        ]
        if fitting:
            return self.pick(fitting) if self.one_in(2) else fitting[-1]
        if otherwise is not None:
            return otherwise()
        dtype = self.usual_dtype
        if dtypes is not None and dtype not in dtypes:
            dtype = self.dtype(dtypes)
        return self.input(draw_layout(self, self.shape(ranks)), dtype)

    def shape(self, ranks: Sequence[int] = ANY_RANK) -> Shape:
        """For a new tensor that a step is about."""
        return self.reach.shape(self, ranks)

    def wide_number(self, dtype: DType) -> int | None:
        """If this program has such values, one that a narrower dtype could not hold."""
        return self.pick(_WIDE[dtype]) if self.reach.wide and dtype in _WIDE else None

    def operand(self, shape: Shape, dtype: DType) -> Tensor:
        """A tensor of this shape and dtype, in any layout. It may alias anything live."""
        fitting = [x for x in self.live if x.layout.sizes == shape and x.dtype is dtype]
        if fitting and not self.one_in(3):
            return self.pick(fitting)
        return self.input(draw_layout(self, shape), dtype)

    def input(self, layout: Layout, dtype: DType) -> Tensor:
        """A new input with a storage of its own."""
        return self.input_over(self.storage_for([layout], dtype), layout)

    def literal(self, values: list[Any], layout: Layout, dtype: DType) -> Tensor:
        """A new input whose storage holds `values`, such as indices or a mask, in turn."""
        count = max(len(values), layout.extent)
        tensor = self.input_over(self._holding(values, count, dtype), layout)
        self.literals.add(self.inputs[-1])
        return tensor

    def derive(self, op: str, *args: Any, **kwargs: Any) -> Tensor:
        """Add a step to the body that makes an operand, such as an overlapping view."""
        if op not in self.vocabulary.offered:
            raise Abandon
        moment = self.add(self.step(op, OPS[op].forms[0], args, kwargs))
        if moment.error:
            raise Abandon
        assert moment.step is not None
        result: Tensor = self.scope[moment.step.results[0]]
        return result

    def dtype(self, among: Sequence[DType] | None = None) -> DType:
        """An allowed dtype, most often one of the first few."""
        allowed: Sequence[DType] = self.vocabulary.dtypes
        if among is not None:
            allowed = [dtype for dtype in among if dtype in allowed]
        if not allowed:
            raise Abandon
        if self.reach.wide and (able := [dtype for dtype in _WIDE if dtype in allowed]):
            allowed = able
        return self.pick(allowed if self.one_in(self.reach.any_dtype) else allowed[:2])

    def dim(self, rank: int) -> int:
        """A dimension of a tensor of this rank, counted from either end."""
        return self.signed(self.below(rank or 1), rank or 1)

    def signed(self, position: int, length: int) -> int:
        return position - length if self.one_in(3) else position

    def outside(self, length: int) -> int:
        """A position just past either end."""
        return self.pick((length, -length - 1, length + 1))

    # What the program generator uses.

    def fresh(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers)}"

    def prepare(self, step: Step) -> str:
        """Add a step to the setup."""
        if step.op in OPS and step.op not in self.vocabulary.offered:
            raise Abandon
        self.setup.append(self.recorder.run(step, self.outer))
        return step.results[0]

    def storage_for(self, layouts: Sequence[Layout], dtype: DType) -> str:
        """A new setup variable whose storage has room for each of the layouts."""
        if dtype not in self.vocabulary.dtypes:
            raise Abandon
        count = max([layout.extent or layout.offset for layout in layouts])
        if not count or layouts[0].offset or not layouts[0].is_contiguous():
            count += self.pick((0, 0, 1, 3))  # room behind it, for a stray write to land in
        first = self._next_value
        self._next_value += -(-count // _ROUND) * _ROUND
        if start := self.wide_number(dtype):
            return self._holding([start + at for at in written_out(count)], count, dtype)
        if count > LONGEST_LITERAL:
            fresh, offered = partial(self.fresh, "s"), self.vocabulary.offered
            return [*map(self.prepare, storage_steps(fresh, dtype, count, first, offered))][-1]
        step, made, shown = known_storage(dtype, count, first, self.vocabulary.offered)
        if step.op not in self.vocabulary.offered:
            raise Abandon
        name = self.fresh("s")
        self.setup.append(self.recorder.repeat(step.named(name), self.outer, made, shown))
        return name

    def view_of(self, base: str, layout: Layout) -> str:
        """A setup variable that views `base`, as nearly in `layout` as the vocabulary allows."""
        count, offered = self.outer[base].numel(), self.vocabulary.offered
        steps = view_steps(base, count, layout, offered, lambda: self.fresh("x"))
        if steps is None and layout.numel <= count:
            layout = Layout.contiguous(layout.sizes)
            steps = view_steps(base, count, layout, offered, lambda: self.fresh("x"))
        if steps is None:
            raise Abandon
        for step in steps:
            base = self.prepare(step)
        return base

    def input_over(self, base: str, layout: Layout) -> Tensor:
        name = self.view_of(base, layout)
        tensor: Tensor = self.outer[name]
        if name not in self.scope:
            self.inputs.append(name)
            self.adopt(name, tensor)
        return tensor

    def adopt(self, name: str, value: Any) -> None:
        self.scope[name] = value
        if type(value) is Tensor and id(value) not in self._refs:
            self._refs[id(value)] = Ref(name)
            if self.reach.keeps(value.layout.sizes):
                self.live.append(value)

    def step(self, op: str, form: Form, args: Sequence[Any], kwargs: dict[str, Any]) -> Step:
        named = tuple(zip(kwargs, self._encode(list(kwargs.values())))) if kwargs else ()
        step = Step(op, form, tuple(self._encode(args)), named)
        return step if step.mutates else step.named(self.fresh("v"))

    def add(self, step: Step) -> Moment:
        """Run a step and append it to the body."""
        try:
            moment = self.recorder.run(step, self.scope)
        except Unspecified as unspecified:
            raise Undefined(step, unspecified) from None
        assert moment.step is not None
        results = moment.step.results
        if moment.error and step.op not in OPS:  # only the reference's refusals are specified
            raise Abandon
        if moment.error:
            moment = moment._replace(step=step._replace(result=None, guarded=True))
        else:
            for name in results:
                self.adopt(name, self.scope[name])
        self.body.append(moment)
        return moment

    def _holding(self, values: list[Any], count: int, dtype: DType) -> str:
        fresh, offered = partial(self.fresh, "s"), self.vocabulary.offered
        return [*map(self.prepare, literal_steps(fresh, dtype, values, count, offered))][-1]

    def _encode(self, values: Sequence[Any]) -> list[Any]:
        encoded = []
        for value in values:
            kind = type(value)
            if kind is Tensor:
                value = self._refs[id(value)]
            elif kind is tuple or kind is list:
                value = kind(self._encode(value))
            elif kind is DType or kind is MemoryFormat:
                value = Const(value.name)
            encoded.append(value)
        return encoded


class Undefined(Exception):
    """A step was unspecified, so nothing can be said of any later one."""

    def __init__(self, step: Step, unspecified: Unspecified) -> None:
        self.step = step
        self.unspecified = unspecified
