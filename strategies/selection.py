"""From the names that a user gives to a vocabulary."""

from collections.abc import Collection

from reference_impl.dtypes import DTYPES
from reference_impl.errors import BadInput
from reference_impl.registry import OPS
from reference_impl.text import unknown
from strategies.arguments import UNMODELLED
from strategies.vocabulary import Vocabulary


def choose_vocabulary(
    ops: Collection[str] | None = None,
    skip_ops: Collection[str] = (),
    dtypes: Collection[str] | None = None,
) -> Vocabulary:
    """The vocabulary for names that a user gave. None means all."""
    every = [*OPS, *UNMODELLED]
    _check("op", [*(ops or ()), *skip_ops], every)
    _check("dtype", dtypes or (), DTYPES)
    offered = frozenset(every) - set(skip_ops)
    chosen = [op for op in every if op in offered and (ops is None or op in ops)]
    vocabulary = Vocabulary(
        tuple(op for op in chosen if op in OPS),
        tuple(dtype for name, dtype in DTYPES.items() if dtypes is None or name in dtypes),
        offered,
        unmodelled=tuple(op for op in chosen if op not in OPS),
    )
    if not chosen or not vocabulary.dtypes:
        raise BadInput(f"no {'dtype' if chosen else 'op'} is left to search")
    return vocabulary


def _check(what: str, names: Collection[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise unknown(what, name, list(known))
