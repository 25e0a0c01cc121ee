"""Run steps on layouts alone, and note what each one does."""

import ast
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from operator import index
from typing import Any

from stridecheck.reference_impl.dtypes import DTYPES, DType, float32
from stridecheck.reference_impl.errors import REFUSALS, BadInput, NoValues, Unspecified
from stridecheck.reference_impl.explain import merging
from stridecheck.reference_impl.explain.by_shape import RULES
from stridecheck.reference_impl.explain.notes import MOST_SHOWN, Note, Shown, amount
from stridecheck.reference_impl.explain.pasts import Origin, Pasts
from stridecheck.reference_impl.explain.rereading import Rereading
from stridecheck.reference_impl.explain.spelling import Spelt, written
from stridecheck.reference_impl.layout import Layout
from stridecheck.reference_impl.layout.reshape import CannotMerge, view
from stridecheck.reference_impl.limits import layouts_only
from stridecheck.reference_impl.program.data import Ref, Step
from stridecheck.reference_impl.program.dry_run import UNCOMPUTED, Sketch, with_few_values
from stridecheck.reference_impl.program.interpret import Scope, bind
from stridecheck.reference_impl.program.parser import parse_steps
from stridecheck.reference_impl.program.printer import Printer
from stridecheck.reference_impl.registry import OPS, Family, Form
from stridecheck.reference_impl.storage import Storage
from stridecheck.reference_impl.strided import Tensor

_MOST_VALUES = 100_000  # of a mask, say, whose contents decide a shape
_MOST_NAMES = 6  # pieces of one split, or sharers of one storage


def follow_source(source: str, origin: str) -> list[Note]:
    entries = parse_steps(source, origin, RULES, _MOST_VALUES)
    if not entries:
        raise BadInput(f"{origin}: there is no tensor operation to explain")

    def attempt() -> list[Note]:
        follower = _Follower()
        return [
            follower.note(entry.step, entry.line, entry.random_source, entry.node)
            for entry in entries
        ]

    return with_few_values(attempt, source.count("\n"), _MOST_VALUES)


def follow_tensor(x: Any, shape: Sequence[int] | int | None) -> list[Note]:
    follower = _Follower()
    notes = [follower.adopt("x", _look_alike(x))]
    if shape is not None:
        try:
            sizes = tuple(map(index, shape if isinstance(shape, Sequence) else [shape]))
        except TypeError:
            raise BadInput(f"view= takes a shape, such as (2, -1), and not {shape!r}") from None
        node = ast.parse(f"x.view({', '.join(map(str, sizes)) or ()})", mode="eval").body
        with layouts_only(0):
            notes.append(
                follower.note(Step("view", Form.METHOD, (Ref("x"), sizes), (), "y"), node=node)
            )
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
        self._pasts = Pasts()
        self._readers: dict[Storage, dict[str, Tensor]] = {}
        self._numbers: dict[Storage, int] = {}

    def adopt(self, name: str, x: Tensor) -> Note:
        self._scope[name] = x
        self._pasts.note(Origin(), x, [])
        return Note(None, name, [self._show(name, x, "as given")])

    def note(
        self,
        step: Step,
        line: int | None = None,
        random_source: str | None = None,
        node: ast.expr | None = None,
    ) -> Note:
        code = Printer().statement(step)
        if random_source:
            code = " = ".join([*step.results, random_source])
        name = next(iter(step.operands), "")
        operand = self._scope.get(name)
        try:
            result = self._run.call(step, self._scope)
            bind(step, result, self._scope)
        except REFUSALS as refusal:
            note = Note(line, written(node) or code, pictured=self._as_it_is(name))
            return self._refused(note, step, refusal, Spelt.of(node) if node else Spelt(name))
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
        origin = Origin(line, code, node)
        shown = [self._made(step, origin, *pair) for pair in zip(names, made)]
        remarks = [f"and {len(made) - _MOST_NAMES:,} more"] * (len(made) > _MOST_NAMES)
        if len(made) == 1 and operand is not None:
            remarks += self._why_copied(step, name, made[0], node) + self._reached(step, name)
        pictured = () if name in names else self._as_it_is(name)
        return Note(line, code, shown[:_MOST_NAMES], remarks=remarks, pictured=pictured)

    def _refused(self, note: Note, step: Step, refusal: Exception, call: Spelt) -> Note:
        kind = next(kind for kind in REFUSALS if isinstance(refusal, kind))
        note = replace(note, refusal=f"{kind.__name__}: {refusal}")
        x = self._scope[step.operands[0]] if step.operands else None
        if type(x) is Tensor and isinstance(refusal, CannotMerge):
            return replace(
                note,
                refusal="RuntimeError: this shape cannot be a view",
                remarks=self._why(refusal, x, call) + merging.dead_end(refusal),
                fixes=merging.fixes(
                    refusal, call if step.op == "view" else Spelt(call.operand), x.dtype
                ),
            )
        rereading = Rereading.of(step, x.dtype) if type(x) is Tensor else None
        if x is None or not rereading or not rereading.obstacles(x.layout):
            return note
        remarks = [
            *rereading.needs(x.layout, call.name),
            *self._pasts.causes_of_lack(x, rereading.obstacles),
        ]
        fixes = rereading.fixes(x.layout, call.operand, partial(self._works, step, x.dtype))
        return replace(note, remarks=remarks, fixes=fixes)

    def _works(self, step: Step, dtype: DType, layout: Layout) -> bool:
        """Whether the step would take an operand with this layout."""
        other = Tensor(Storage(layout.extent * dtype.itemsize, None), layout, dtype)
        with suppress(*REFUSALS):
            return self._run.call(step, {step.operands[0]: other}) is not None
        return False

    def _as_it_is(self, name: str) -> list[Shown]:
        """An operand, which a write may have changed since it was made."""
        x = self._scope.get(name)
        return [self._show(name, x, "the operand")] if type(x) is Tensor else []

    def _made(self, step: Step, origin: Origin, name: str, x: Tensor) -> Shown:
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
        self._pasts.note(origin, x, [self._scope[each] for each in step.operands])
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
        return Shown(
            name, x.layout, x.dtype, number, cells, relation, tuple(shares), _values(x), _cells(x)
        )

    def _why(self, refusal: CannotMerge, x: Tensor, call: Spelt) -> list[str]:
        return merging.arithmetic(refusal, call.name) + self._pasts.causes_of_seams(
            x, refusal.shape
        )

    def _why_copied(
        self, step: Step, name: str, result: Tensor, node: ast.expr | None
    ) -> list[str]:
        """For an op such as reshape, which is a view when it can be."""
        x = self._scope[name]
        may_view = step.op in OPS and OPS[step.op].family is Family.VIEW
        if may_view and result.storage is not x.storage and result.numel() == x.numel():
            try:
                view(x.layout, result.shape)
            except CannotMerge as refusal:
                return ["It has to copy.", *self._why(refusal, x, Spelt.of(node))]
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


def _cells(x: Tensor) -> tuple[str, ...] | None:
    """The whole storage, as `x` reads it."""
    whole = Layout.contiguous((x.storage.nbytes() // x.dtype.itemsize,))
    return None if x.conj_bit or x.neg_bit else _values(Tensor(x.storage, whole, x.dtype))


def _values(x: Tensor) -> tuple[str, ...] | None:
    with suppress(NoValues):
        if x.numel() <= MOST_SHOWN and None not in (values := x.elements()):
            return tuple(f"{v:.7g}" if type(v) is float else str(v) for v in values)
    return None
