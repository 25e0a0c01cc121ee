"""What a graph of autograd's tells of the code that made it."""

from collections.abc import Iterable
from typing import Any

from torch import Tensor
from torch.autograd.function import BackwardCFunction


def own_rules(results: Iterable[Tensor]) -> set[Any]:
    """The nodes that an `autograd.Function` or a custom op has put into their graph."""
    seen: set[Any] = set()
    waiting = [y.grad_fn for y in results]
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    return {n for n in seen if isinstance(n, BackwardCFunction) or "CppNode" in n.name()}
