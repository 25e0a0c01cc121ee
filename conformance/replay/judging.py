"""Compare the run of a report as posted with its eager run, event by event."""

from collections import defaultdict
from collections.abc import Container, Iterator
from itertools import combinations
from typing import Any, NamedTuple

import torch
from torch import Tensor

from stridecheck.conformance.calls.judging.describing import wrong_values
from stridecheck.conformance.calls.running.outcome import Place
from stridecheck.conformance.calls.running.results import Opaque
from stridecheck.conformance.harness.findings import Divergence, worst
from stridecheck.conformance.replay.journal import Event, Seen
from stridecheck.conformance.replay.plan import Difference, Judgement, Key
from stridecheck.conformance.replay.watching import BACKWARD, GRADIENT, INCOMING
from stridecheck.conformance.rounding.noise import Noise
from stridecheck.conformance.rounding.tensors import beyond, coarsest, rounds
from stridecheck.conformance.tensors import packed, same, widened
from stridecheck.reports.wording import listed

Events = dict[Key, Event]


def judge(
    posted: Events, eager: Events, nudged: dict[int, Events], held_to: Container[str]
) -> Judgement:
    """The first difference of the worst kind. `nudged` has the other eager runs, by their seeds."""
    differences, compared, missed, gaps = [], [], [], defaultdict[str, dict[str, None]](dict)
    drew, call = False, (0, 0)
    for key, ours in posted.items():
        theirs, where = eager.get(key), f"{ours.function} at line {key[0]}"
        drew |= bool(theirs and theirs.drew)
        call = key if ours.function != BACKWARD else _went_through(ours, posted) or call
        if not theirs or theirs.seen is None or theirs.function != ours.function:
            missed.append(f"{where}: the file does not get through it in eager")
        elif excuse := theirs.excuse or (not theirs.error and ours.excuse):
            missed.append(f"{where}: {excuse}")
        elif {type(x) for name, x in theirs.seen.items() if name.startswith("result")} == {Opaque}:
            missed.append(f"{where}: it gives no dense tensor on the CPU")
        else:
            others = {seed: run[key].seen or {} for seed, run in nudged.items() if key in run}
            pair = _Pair(ours, theirs, others, drew and ours.function == BACKWARD, gaps)
            if found := worst(each for each in pair.divergences() if each.kind in held_to):
                differences.append(Difference(key, call, *posted[call][:2], found))
            compared.append(posted[call].compiler)
    first = max(differences, key=lambda each: each.divergence.severity, default=None)
    return Judgement(first, compared, missed, [f"{why} {listed(gaps[why], 3)}" for why in gaps])


def _went_through(backward: Event, posted: Events) -> Key | None:
    arrived = [name for name, gradient in (backward.seen or {}).items() if gradient]
    keys = (k for k in reversed(posted) for n in arrived if n.startswith(f"{INCOMING}{k}"))
    return next(keys, None)


class _Pair(NamedTuple):
    ours: Event
    theirs: Event
    nudged: dict[int, Any]  # what each nudged run has seen
    drew: bool  # so that nothing can be followed
    gaps: dict[str, dict[str, None]]  # for each reason, the names that it has left out

    def divergences(self) -> Iterator[Divergence]:
        ours, theirs = self.ours, self.theirs
        if ours.seen is None or theirs.seen is None:  # the runner knows how it died
            yield Divergence("crash", "process", "runs to the end", None)
            return
        if bool(ours.error) != bool(theirs.error):
            yield Divergence("raises", "error", theirs.error or None, ours.error or None)
        if ours.error or theirs.error:
            return
        wanted, got = ([n for n in x if n.startswith("result")] for x in (theirs.seen, ours.seen))
        if {*wanted} != {*got}:
            yield Divergence("shape", "results", ", ".join(wanted), ", ".join(got))
        # A package has its own copy of the module's tensors.
        apart = (INCOMING, "self.") if ours.compiler == "AOTInductor" else INCOMING
        names = [n for n in theirs.seen if n in ours.seen and not n.startswith(apart)]
        for name in sorted(names, key=lambda name: name not in wanted):
            yield from self._of_one(name, theirs.seen[name], ours.seen[name])
        stored = [
            (name, x.storage, y.storage)
            for name, x, y in ((name, theirs.seen[name], ours.seen[name]) for name in names)
            if type(x) is type(y) is Seen and x.storage and y.storage and x.layout.numel
        ]
        for (one, x, y), (other, u, v) in combinations(stored, 2):
            if (x == u) != (y == v):
                yield Divergence("aliasing", "storage", x == u, y == v, (other, one))

    def _of_one(self, name: str, wanted: Any, got: Any) -> Iterator[Divergence]:
        if type(wanted) is not Seen or type(got) is not Seen:
            tensors = [x.tensor() for x in (wanted, got) if type(x) is Seen]
            if name.startswith(GRADIENT) and not any(x.any() for x in tensors):
                return  # no gradient is as good as zeros
            if Opaque in (type(wanted), type(got)):
                self.gaps["what is no dense tensor:"][name] = None
            elif wanted != got and not self._is_random(name):
                wanted, got = ("a tensor" if type(x) is Seen else x for x in (wanted, got))
                yield Divergence("value", "values", wanted, got, (name,))
            return
        (sizes, strides, _), (their_sizes, their_strides, _) = wanted.layout, got.layout
        if wanted.dtype != got.dtype:
            yield Divergence("shape", "dtype", wanted.dtype, got.dtype, (name,))
        elif sizes != their_sizes and not self._is_random(name):
            yield Divergence("shape", "shape", sizes, their_sizes, (name,))
        elif sizes == their_sizes:
            yield from self._of_values(name, wanted, got)
            moved = any(size > 1 and a != b for size, a, b in zip(sizes, strides, their_strides))
            if moved and wanted.layout.numel and wanted.storage and got.storage:
                yield Divergence("stride", "strides", strides, their_strides, (name,))
            if wanted.requires_grad != got.requires_grad and self.ours.compiler != "AOTInductor":
                flags = wanted.requires_grad, got.requires_grad
                yield Divergence("value", "requires_grad", *flags, (name,))

    def _of_values(self, name: str, wanted: Seen, got: Seen) -> Iterator[Divergence]:
        if wanted[:4] == got[:4]:
            return
        whole = name in self.theirs.given and wanted.layout == got.layout
        for aspect in ("values", "memory")[: 1 + whole]:  # a write may spill into the gaps
            expected, actual = _values(wanted, aspect), _values(got, aspect)
            if same(expected, actual) or expected.shape != actual.shape:
                continue
            others = {
                seed: _values(seen[name], aspect)
                for seed, seen in self.nudged.items()
                if type(seen.get(name)) is Seen
            }
            if found := self._beyond_noise(name, expected, actual, others):
                yield found._replace(aspect=aspect, evidence=found.evidence.extent)

    def _beyond_noise(
        self, name: str, expected: Tensor, actual: Tensor, others: dict[int, Tensor]
    ) -> Divergence | None:
        for other in others.values() if rounds(expected) else ():
            if other.shape == expected.shape:  # NaN stands where nothing was written
                is_open = other.isnan() & ~expected.isnan() & (actual != expected)
                actual = expected.where(is_open, actual)
                if is_open.any():
                    self.gaps["elements that are unwritten, or NaN once nudged, in"][name] = None
        precision = coarsest([expected.dtype])
        found = beyond(expected, actual, precision.rounding, None)
        if not found.size or self._is_random(name):
            return None
        nudged = {seed: {name: other} for seed, other in others.items()}
        noise = Noise({name: expected}, lambda by: nudged.get(by.seed, {}), [], [expected.dtype])
        wrong, jumps = noise.judge(name, found, precision)
        if jumps:
            self.gaps["elements that rounding may overturn, in"][name] = None
        return (
            wrong_values(Place("values", name), expected, actual, wrong, None)
            if wrong.size
            else None
        )

    def _is_random(self, name: str) -> bool:
        seen = (getattr(each.get(name), "is_random", False) for each in self.nudged.values())
        if is_random := self.drew or any(seen):
            self.gaps["the random values of"][name] = None
        return is_random


def _values(seen: Seen, aspect: str) -> Tensor:
    x = seen.tensor()
    if aspect == "memory":
        x = torch.empty(0, dtype=x.dtype).set_(x.untyped_storage())
    return widened(packed(x))
