"""Run steps on layouts alone, and note what each one does."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from operator import index
from typing import Any

from reference_impl.dtypes import DTYPES, float32
from reference_impl.errors import REFUSALS, BadInput, NoValues, Unspecified
from reference_impl.explain import merging
from reference_impl.explain.by_shape import RULES
from reference_impl.explain.merging import History
from reference_impl.explain.notes import MOST_SHOWN, Note, Shown, amount
from reference_impl.layout import Layout
from reference_impl.layout.reshape import CannotMerge, view
from reference_impl.limits import layouts_only
from reference_impl.program.data import Ref, Step
from reference_impl.program.dry_run import UNCOMPUTED, Sketch, with_few_values
from reference_impl.program.interpret import Scope, bind
from reference_impl.program.parser import parse_steps
from reference_impl.program.printer import Printer
from reference_impl.registry import OPS, Family, Form
from reference_impl.storage import Storage
from reference_impl.strided import Tensor

_MOST_VALUES = 100_000  # of a mask, say, whose contents decide a shape
_MOST_NAMES = 6  # pieces of one split, or sharers of one storage


def follow_source(source: str, origin: str) -> list[Note]:
    entries = parse_steps(source, origin, RULES, _MOST_VALUES)
    if not entries:
        raise BadInput(f"{origin}: there is no tensor operation to explain")

    def attempt() -> list[Note]:
        follower = _Follower()
        return [follower.note(entry.step, entry.line, entry.random_source) for entry in entries]

    return with_few_values(attempt, source.count("\n"), _MOST_VALUES)


def follow_tensor(x: Any, shape: Sequence[int] | int | None) -> list[Note]:
    follower = _Follower()
    notes = [follower.adopt("x", _look_alike(x))]
    if shape is not None:
        try:
            sizes = tuple(map(index, shape if isinstance(shape, Sequence) else [shape]))
        except TypeError:
            raise BadInput(f"view= takes a shape, such as (2, -1), and not {shape!r}") from None
        with layouts_only(0):
            notes.append(follower.note(Step("view", Form.METHOD, (Ref("x"), sizes), (), "y")))
    return notes


def _look_alike(x: Any) -> Tensor:
    if str(getattr(x, "layout", "")).startswith(("torch.sparse", "torch.jagged")):
        raise BadInput("sparse and nested tensors are out of scope: they have no strides")
    try:
        sizes, strides = tuple(map(index, x.shape)), tuple(map(index, x.stride()))
        layout = Layout(sizes, strides, index(x.storage_offset()))
    except (AttributeError, RuntimeError, TypeError) as error:
        raise BadInput(
            "explain takes source code, or a tensor with shape, stride() and storage_offset();"
            f" this {type(x).__name__} is neither"
        ) from error
    if len(sizes) != len(strides) or min(*sizes, *strides, layout.offset, 0) < 0:
        raise BadInput(f"{layout} needs one stride for each size, and nothing negative")
    dtype = DTYPES.get(str(getattr(x, "dtype", "")).rpartition(".")[2], float32)
    nbytes = layout.extent * dtype.itemsize
    with suppress(AttributeError, RuntimeError):
        nbytes = max(nbytes, x.untyped_storage().nbytes())
    return Tensor(Storage(nbytes, None), layout, dtype)


class _Follower:
    def __init__(self) -> None:
        self._run = Sketch(RULES)
        self._scope: Scope = {}
        self._histories: dict[Tensor, History] = {}
        self._readers: dict[Storage, dict[str, Tensor]] = {}
        self._numbers: dict[Storage, int] = {}

    def adopt(self, name: str, x: Tensor) -> Note:
        self._scope[name] = x
        self._histories[x] = History(x.layout, None)
        return Note(None, name, [self._show(name, x, "as given")])

    def note(self, step: Step, line: int | None = None, random_source: str | None = None) -> Note:
        code = Printer().statement(step)
        if random_source:
            code = " = ".join([*step.results, random_source])
        name = next(iter(step.operands), "")
        operand = self._scope.get(name)
        try:
            result = self._run.call(step, self._scope)
            bind(step, result, self._scope)
        except CannotMerge as refusal:
            fixes = merging.fixes(refusal, name, self._scope[name].dtype)
            headline = "RuntimeError: this shape cannot be a view"
            return Note(line, code, (), headline, self._why(refusal, name), fixes, name)
        except REFUSALS as refusal:
            kind = next(kind for kind in REFUSALS if isinstance(refusal, kind))
            return Note(line, code, refusal=f"{kind.__name__}: {refusal}")
        except Unspecified as unspecified:
            return Note(line, code, refusal=f"no defined result: {unspecified}")
        if random_source:
            result.storage.forget()
        if isinstance(step.result, tuple):  # it may be one tensor, unpacked into its rows
            result = tuple(self._scope[piece] for piece in step.result)
        elif step.op in OPS and OPS[step.op].family is Family.WRITE:
            result = operand
        made = result if type(result) is tuple else (result,)
        if not all(type(x) is Tensor for x in made):
            answer = "depends on values that are not tracked" if result is UNCOMPUTED else result
            return Note(line, code, remarks=[str(answer)])
        names = step.results or [name if x is operand else "the result" for x in made]
        where = f"line {line}: {code}" if line else code
        shown = [self._made(step, where, *pair) for pair in zip(names, made)]
        remarks = [f"and {len(made) - _MOST_NAMES:,} more"] * (len(made) > _MOST_NAMES)
        if len(made) == 1 and operand is not None:
            remarks += self._why_copied(step, name, made[0]) + self._reached(step, name)
        return Note(line, code, shown[:_MOST_NAMES], remarks=remarks, operand=name)

    def _made(self, step: Step, where: str, name: str, x: Tensor) -> Shown:
        source = next(iter(step.operands), "")
        operand = self._scope.get(source)
        family = OPS[step.op].family if step.op in OPS else Family.COMPUTE
        size = amount(x.numel(), x.dtype)
        copied = operand is None or x.storage is not operand.storage
        if family is Family.WRITE or "out" in dict(step.kwargs):
            relation = "written in place"
        elif x is operand:
            relation = "changed in place" if family is Family.RESTRIDE else f"{source} itself"
        elif not copied:
            relation = f"a view of {source}"
        elif family in (Family.CREATE, Family.COMPUTE) or step.op.endswith("_like"):
            relation = f"new, {size}"
        else:
            relation = f"a copy of {source}, {size}"
        if x not in self._histories or self._histories[x].layout != x.layout:
            parent = None if operand is None else self._histories[operand]
            self._histories[x] = History(x.layout, where, parent, copied)
        return self._show(name, x, relation)

    def _show(self, name: str, x: Tensor, relation: str) -> Shown:
        readers = self._readers.setdefault(x.storage, {})
        others = (n for n, y in readers.items() if n != name and y.storage is x.storage)
        shares = list(islice(others, _MOST_NAMES + 1))
        shares[_MOST_NAMES:] = ["..."] * (len(shares) > _MOST_NAMES)
        if name in self._scope:
            readers[name] = x
        number = self._numbers.setdefault(x.storage, len(self._numbers) + 1)
        cells = x.storage.nbytes() // x.dtype.itemsize
        return Shown(name, x.layout, x.dtype, number, cells, relation, tuple(shares), _values(x))

    def _why(self, refusal: CannotMerge, name: str) -> list[str]:
        history = self._histories[self._scope[name]]
        return merging.arithmetic(refusal, name) + merging.cause(refusal, history)

    def _why_copied(self, step: Step, name: str, result: Tensor) -> list[str]:
        """For an op such as reshape, which is a view when it can be."""
        x = self._scope[name]
        may_view = step.op in OPS and OPS[step.op].family is Family.VIEW
        if may_view and result.storage is not x.storage and result.numel() == x.numel():
            try:
                view(x.layout, result.shape)
            except CannotMerge as refusal:
                return ["It has to copy.", *self._why(refusal, name)]
        return []

    def _reached(self, step: Step, name: str) -> list[str]:
        """What the other views of a storage hold after a write."""
        if step.op not in OPS or OPS[step.op].family is not Family.WRITE:
            return []
        storage = self._scope[name].storage
        return [
            f"{other} now holds {' '.join(values)}"
            for other, x in islice(self._readers[storage].items(), _MOST_NAMES)
            if other != name and x.storage is storage and (values := _values(x))
        ]


def _values(x: Tensor) -> tuple[str, ...] | None:
    with suppress(NoValues):
        if x.numel() <= MOST_SHOWN and None not in (values := x.elements()):
            return tuple(f"{v:.7g}" if type(v) is float else str(v) for v in values)
    return None
