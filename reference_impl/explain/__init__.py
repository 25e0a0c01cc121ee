"""Show what each step does to a layout, and why a view is refused. docs/explain.md has examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.explain.follow import follow_source, follow_tensor
from stridecheck.reference_impl.explain.notes import Note
from stridecheck.reference_impl.explain.terminal import render

__all__ = ["Explanation", "explain"]


@dataclass(frozen=True, repr=False)
class Explanation:
    """Print it. At a prompt, it shows itself."""

    notes: Sequence[Note]

    def __repr__(self) -> str:
        return render(self.notes)


def explain(
    subject: Any, *, view: Sequence[int] | int | None = None, origin: str = "<source>"
) -> Explanation:
    """Explain torch source code, or a live tensor and what `.view(view)` would do to it.

    A tensor is anything with `shape`, `stride()` and `storage_offset()`. Its values are not read.
    `origin` names the source in an error message.

    >>> from stridecheck import explain
    >>> "dimensions 0 and 1 to merge" in str(explain("torch.arange(6).view(2, 3).t().view(6)"))
    True
    """
    if not isinstance(subject, str):
        return Explanation(follow_tensor(subject, view))
    if view is not None:
        raise BadInput("view= goes with a tensor; in source code, write the .view(...) call itself")
    return Explanation(follow_source(subject, origin))
