"""Nested arguments and results."""

from typing import Any

import torch
from torch.utils import _pytree

keystr, tree_map, tree_map_only = _pytree.keystr, _pytree.tree_map, _pytree.tree_map_only
tree_leaves, tree_flatten_with_path = _pytree.tree_leaves, _pytree.tree_flatten_with_path
tree_structure, tree_unflatten = _pytree.tree_structure, _pytree.tree_unflatten


def tensors_in(*nested: Any) -> list[torch.Tensor]:
    return [x for x in tree_leaves(nested) if isinstance(x, torch.Tensor)]
