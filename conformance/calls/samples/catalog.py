"""Which samples of which ops are checked, and the way from a key back to its sample."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice

import torch

from stridecheck.conformance.calls.judging.refusals import gist
from stridecheck.conformance.calls.running.naming import digest, portrait
from stridecheck.conformance.calls.running.values import seed_everything
from stridecheck.conformance.calls.samples.forms import FORMS, Form, in_form, run
from stridecheck.conformance.calls.samples.picking import MOST_ELEMENTS, best_first
from stridecheck.conformance.calls.samples.spelling import Spelled
from stridecheck.conformance.torch_internals.opinfo import Entry, Sample, entries
from stridecheck.reports.gaps import Gap, NotChecked, Reason
from stridecheck.strategies.calls.trial import CallKey

_ADDRESS_STORAGE = ("as_strided", "resize_")
_PREFERRED = (torch.float32, torch.float64, torch.complex64, torch.int64, torch.bool)
# Only an `out` is laid out, so that form is cheap.
_TIMES_AS_MANY = {"function": 1, "inplace": 1, "out": 2}


def keys_of(op: str, dtypes: Collection[str] | None, samples: int) -> list[CallKey]:
    if op.startswith(_ADDRESS_STORAGE):
        raise NotChecked(Reason.ADDRESSES_STORAGE())
    entry = entries()[op]
    if not (budgets := _budgets(entry, dtypes, samples)):
        raise NotChecked(Reason.NO_DTYPE())
    try:
        keys = [key for dtype, most in budgets.items() for key in _keys(op, entry, dtype, most)]
    except Exception as error:
        raise NotChecked(Reason.SAMPLES_FAIL(gist(error))) from None
    if not keys:
        raise NotChecked(Reason.NO_SAMPLE(f"{MOST_ELEMENTS:,}"))
    return keys


def missing_forms(op: str, keys: list[CallKey]) -> Gap | None:
    """Those that the op has, and that are in none of these calls."""
    entry, found = entries()[op], {key.arguments.split("-")[2] for key in keys}
    wanted = {"function": True, "inplace": entry.in_place, "out": entry.promises_out}
    missing = [form for form in FORMS if wanted[form] and form not in found]
    return Reason.NO_FORM(" and ".join(missing)) if missing else None


def spelled_for(key: CallKey) -> tuple[Spelled, Form] | None:
    """None if this torch has no such sample."""
    with suppress(Exception):
        dtype, index, word, _ = key.arguments.split("-")
        [form] = [form for form in FORMS if form == word]
        sample = _samples(key.op, getattr(torch, dtype))[int(index)]
        spelled = in_form(entries()[key.op], sample, form)
        if _key(key.op, getattr(torch, dtype), int(index), form, spelled) == key:
            return spelled, form
    return None


def _budgets(entry: Entry, dtypes: Collection[str] | None, samples: int) -> dict[torch.dtype, int]:
    """By default one dtype is enough, with a complex sample for the sake of the conjugate bit."""
    if dtypes:
        asked = (getattr(torch, name) for name in dtypes)
        return {dtype: samples for dtype in asked if dtype in entry.dtypes}
    usual = [dtype for dtype in _PREFERRED if dtype in entry.dtypes] or sorted(
        entry.dtypes, key=str
    )
    budgets = dict.fromkeys(usual[:1], samples)
    if torch.complex64 in usual:
        budgets.setdefault(torch.complex64, (samples + 2) // 3)
    return budgets


def _keys(op: str, entry: Entry, dtype: torch.dtype, most: int) -> Iterator[CallKey]:
    """OpInfo does not know of every `out=`, so one that it does not promise is tried too."""
    samples = _samples(op, dtype)
    order = list(islice(best_first(samples), 4 * most + 8))

    def in_this(form: Form) -> Iterator[CallKey]:
        for index in order:
            with suppress(Exception):  # as when an in-place form cannot broadcast
                spelled = in_form(entry, samples[index], form)
                if form != "function":
                    run(spelled)
                yield _key(op, dtype, index, form, spelled)

    for form in FORMS:
        if form != "inplace" or entry.in_place:
            yield from islice(in_this(form), most * _TIMES_AS_MANY[form])


def _key(op: str, dtype: torch.dtype, index: int, form: Form, spelled: Spelled) -> CallKey:
    """Every form and dtype of an op counts as one function, so that one bug is one finding."""
    sample = digest(spelled.source, [portrait(x, "") for x in spelled.tensors.values()])
    name = str(dtype).removeprefix("torch.")
    return CallKey(op, digest(op), f"{name}-{index}-{form}-{sample}")


@lru_cache(maxsize=2)
def _samples(op: str, dtype: torch.dtype) -> list[Sample]:
    entry = entries()[op]  # which draws numbers, the first time
    seed_everything()
    return entry.samples(dtype)
