"""Nested arguments and results."""

from typing import Any

import torch
from torch.utils import _pytree

keystr, tree_map, tree_map_only = _pytree.keystr, _pytree.tree_map, _pytree.tree_map_only
tree_leaves, tree_flatten_with_path = _pytree.tree_leaves, _pytree.tree_flatten_with_path
tree_structure, tree_unflatten = _pytree.tree_structure, _pytree.tree_unflatten


def tensors_in(*nested: Any) -> list[torch.Tensor]:
    """Every op's arguments come here, and pytree takes a microsecond for each."""
    found: list[torch.Tensor] = []
    for x in nested:
        if isinstance(x, torch.Tensor):
            found.append(x)
        elif type(x) in (tuple, list, dict):
            found += tensors_in(*(x.values() if type(x) is dict else x))
        elif type(x) not in (int, float, bool, type(None)):
            found += [y for y in tree_leaves(x) if isinstance(y, torch.Tensor)]
    return found
