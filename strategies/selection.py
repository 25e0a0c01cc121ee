"""From the names that a user gives to a vocabulary."""

from collections.abc import Collection

from stridecheck.reference_impl.dtypes import DTYPES
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.registry import FAMILY, OPS, Family, stands_for
from stridecheck.reference_impl.text import unknown
from stridecheck.strategies.arguments import UNMODELLED
from stridecheck.strategies.vocabulary import Vocabulary


def choose_vocabulary(
    ops: Collection[str] | None = None,
    skip_ops: Collection[str] = (),
    dtypes: Collection[str] | None = None,
) -> Vocabulary:
    """The vocabulary for names that a user gave. None means all."""
    every = [*OPS, *UNMODELLED]
    for name in (*(ops or ()), *skip_ops):
        if name.startswith(FAMILY):
            _check("family", [name.removeprefix(FAMILY)], list(map(str, Family)))
        else:
            _check("op", [name], [*every, *(FAMILY + family for family in Family)])
    _check("dtype", dtypes or (), DTYPES)
    offered = frozenset(op for op in every if not _named(op, skip_ops))
    chosen = [op for op in every if op in offered and (ops is None or _named(op, ops))]
    vocabulary = Vocabulary(
        tuple(op for op in chosen if op in OPS),
        tuple(dtype for name, dtype in DTYPES.items() if dtypes is None or name in dtypes),
        offered,
        unmodelled=tuple(op for op in chosen if op not in OPS),
        writes=FAMILY + Family.WRITE not in skip_ops,
    )
    if not chosen or not vocabulary.dtypes:
        raise BadInput(f"no {'dtype' if chosen else 'op'} is left to search")
    return vocabulary


def asked_for(names: Collection[str], vocabulary: Vocabulary) -> tuple[str, ...]:
    """Those of the ops and families that still have something to search."""
    searched = vocabulary.searched
    return tuple(n for n in dict.fromkeys(names) if any(stands_for(n, op) for op in searched))


def _named(op: str, names: Collection[str]) -> bool:
    return any(stands_for(name, op) for name in names)


def _check(what: str, names: Collection[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise unknown(what, name, list(known))
