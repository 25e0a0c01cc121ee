"""The eager oracle: put a step to CPU PyTorch, and give its effect in the reference's tensors."""

import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count
from typing import Any

from stridecheck.conformance.programs.oracles.channel import Lost, ask
from stridecheck.conformance.programs.oracles.messages import Answer, Placed, Question
from stridecheck.conformance.refusal_words import LAYOUT, VIEW
from stridecheck.reference_impl.dtypes import DTYPES, bool_
from stridecheck.reference_impl.errors import Unspecified, Why
from stridecheck.reference_impl.layout import Layout
from stridecheck.reference_impl.layout.overlap import may_repeat
from stridecheck.reference_impl.memory import overwrite
from stridecheck.reference_impl.program import Ref, Step
from stridecheck.reference_impl.program.interpret import Scope
from stridecheck.reference_impl.registry import BACKWARD, OPS, stem
from stridecheck.reference_impl.storage import Storage
from stridecheck.reference_impl.strided import Tensor

_LONG = 8192  # bytes
_IGNORES_ITS_FIRST = re.compile(
    r"new_\w+|\w+_like|(_foreach_)?(copy|fill|zero)_|grad|requires_grad_"
    r"|(bernoulli|cauchy|exponential|geometric|log_normal|normal|random|uniform)_"
)


def require_known(step: Step, scope: Scope) -> None:
    """Refuse to compute with memory that nothing has written. Any keyword may name an output, so
    those are left until eager has said which do."""
    read = step._replace(kwargs=()).operands
    if _IGNORES_ITS_FIRST.fullmatch(stem(step.op)):
        read = step._replace(args=step.args[1:], kwargs=()).operands
    _require_known(scope[name] for name in read)


def _require_known(operands: Iterable[Any]) -> None:
    if any(_has_unknowns(x) for x in operands if type(x) is Tensor):
        raise Unspecified(Why.UNKNOWN_VALUE)


def _has_unknowns(x: Tensor) -> bool:
    return (x.dtype is bool_ or not x.storage.is_written()) and None in x.elements()


class Mirror:
    """Numbers our tensors and storages, so that identity and sharing survive both ways."""

    def __init__(self, nudge: int, lasting: bool = False) -> None:
        """A `lasting` one gets all the steps of a program, and eager keeps their graph."""
        self._nudge = nudge
        self._graph = secrets.randbits(64) if lasting else None
        self._numbers: dict[Tensor | Storage, int] = {}
        self._ours: dict[int, Any] = {}
        self._fresh = count()

    def ask(self, step: Step, scope: Scope) -> Answer:
        """Nothing is changed yet. It raises what eager refuses the step with."""
        values = {name: scope[name] for name in step.operands}
        tensors = [x for x in values.values() if type(x) is Tensor]
        memory = {self._number(x.storage): bytes(x.storage) for x in tensors}
        operands = {name: self._placed(x) if type(x) is Tensor else x for name, x in values.items()}
        answer = _answer_to(Question(step, operands, memory, self._graph, self._nudge))
        if answer.error:
            raise answer.error
        return answer

    def pair(self, answer: Answer, result: Any) -> None:
        """The reference has done the step too, and `result` is its own."""
        pairs = [(placed, self._ours[placed.number]) for placed in answer.operands]
        for placed, x in [*pairs, *zip(_leaves(answer.result), _leaves(result))]:
            if type(x) is Tensor:
                self._know(x, placed.number)
                self._know(x.storage, placed.storage)

    def adopt(self, step: Step, scope: Scope, answer: Answer) -> Any:
        """Do what eager did."""
        written = [self._ours[x.number] for x in answer.written]
        named = (scope[name] for name in step._replace(args=()).operands)
        _require_known(x for x in named if not any(x is y for y in written))
        unknown = answer.drew or "empty" in stem(step.op)
        made = [x for x in _leaves(answer.result) if type(x) is Placed]
        made = [x for x in made if x.storage not in self._ours]
        for placed in (*answer.operands, *made):
            self._tensor(placed, answer)
        if step.op not in BACKWARD and _races(step, scope, written):  # `out` is resized by now
            raise Unspecified(Why.WRITE_ORDER)
        for placed in (*made, *answer.written):
            self._fill(placed, None if unknown else answer.memory[placed.storage], placed in made)
        return self._value(answer.result, answer)

    def _value(self, result: Any, answer: Answer) -> Any:
        if type(result) is tuple:
            return tuple(self._value(item, answer) for item in result)
        return self._tensor(result, answer) if type(result) is Placed else result

    def _tensor(self, placed: Placed, answer: Answer) -> Tensor:
        """Ours, put where eager's is. What no tensor covers of a new storage stays unknown."""
        if placed.storage not in self._ours:
            self._know(Storage(0, b""), placed.storage)
        storage: Storage = self._ours[placed.storage]
        storage.grow(len(answer.memory.get(placed.storage, b"")))
        if placed.number not in self._ours:
            self._know(_over(storage, placed), placed.number)
        x: Tensor = self._ours[placed.number]
        x.storage, x.layout = storage, placed.layout
        return x

    def _fill(self, placed: Placed, data: bytes | None, new: bool) -> None:
        x = _over(self._ours[placed.storage], placed)
        if data is None:
            overwrite(x, lambda: [None] * x.numel())
        elif new and x.layout.is_dense() and x.numel() * x.dtype.itemsize == len(data):
            x.storage.load(data)  # which is quick, and keeps a NaN
        elif not new and x.storage.nbytes() == len(data) > _LONG and x.storage.is_written():
            x.storage.load(data)  # eager's holds ours, but for what the step wrote
        else:
            overwrite(x, _over(Storage(len(data), data), placed).elements)

    def _placed(self, x: Tensor) -> Placed:
        numbers, bits = (self._number(x), self._number(x.storage)), (x.conj_bit, x.neg_bit)
        return Placed(*numbers, x.layout, x.dtype.name, bits, x.is_view)

    def _number(self, ours: Tensor | Storage) -> int:
        if ours not in self._numbers:
            self._know(ours, next(self._fresh))
        return self._numbers[ours]

    def _know(self, ours: Tensor | Storage, number: int) -> None:
        self._numbers[ours], self._ours[number] = number, ours


def _answer_to(question: Question) -> Answer:
    """If eager crashes or trips only on these layouts, the right result is the packed call's."""
    answer: Answer | None = None
    for _ in range(1 if question.graph else 2):  # an earlier step may have spoilt its process
        with suppress(Lost):
            answer = answer or ask("answer", question)
    if _trips(question, answer.error) if answer else not question.graph:
        with suppress(Lost):
            packed: Answer = ask("answer", question._replace(only_packed=True))
            answer = answer if packed.error else packed
    if answer is None or isinstance(answer.error, NotImplementedError):
        raise Unspecified(Why.NO_ANSWER)
    return answer


def _trips(question: Question, error: Exception | None) -> bool:
    """Whether an error is anything but the op's own refusal of a layout, or one of autograd's."""
    op = question.step.op
    if VIEW.search(str(error)):
        return "view" not in stem(op) and op not in (*OPS, *BACKWARD)
    return bool(error and not question.graph and not LAYOUT.search(str(error)))


def _races(step: Step, scope: Scope, written: list[Tensor]) -> bool:
    """Whether the result depends on the order of the elements. Those of a `foreach` op's lists
    have none either: a device does them all at once."""
    operands = [x for name in step.operands if type(x := scope[name]) is Tensor]
    lists = [
        items for items in step.args if "_foreach_" in step.op and type(items) in (list, tuple)
    ]
    items = [(at, scope[x.name]) for xs in lists for at, x in enumerate(xs) if type(x) is Ref]
    for x in written:
        places = {at for at, y in items if _meet(x, y)}
        askew = any(_meet(x, y) and (x.layout, x.dtype) != (y.layout, y.dtype) for y in operands)
        if askew or repeats(x.layout) or len(places) > 1:
            return True
    return False


def repeats(layout: Layout) -> bool:
    """Whether two elements share an address."""
    return may_repeat(layout) and len(set(layout.addresses())) < layout.numel


def _meet(x: Tensor, y: Tensor) -> bool:
    if x.storage is not y.storage:
        return False
    cells = x.layout.addresses
    return x is y or x.dtype is not y.dtype or not set(cells()).isdisjoint(y.layout.addresses())


def _over(storage: Storage, placed: Placed) -> Tensor:
    return Tensor(storage, placed.layout, DTYPES[placed.dtype], *placed.bits, placed.is_view)


def _leaves(result: Any) -> Iterator[Any]:
    if type(result) is tuple:
        for item in result:
            yield from _leaves(item)
    else:
        yield result
