"""What stands for each ATen op that returns an alias or changes a layout in place."""

_SAME_NAME = """
    adjoint as_strided broadcast_to chunk conj contiguous detach diagonal dsplit expand expand_as
    flatten hsplit imag mH mT moveaxis movedim narrow permute positive ravel real reshape
    reshape_as resolve_conj resolve_neg select split split_with_sizes squeeze swapaxes swapdims t
    tensor_split to transpose unbind unflatten unfold unsqueeze view view_as view_as_complex
    view_as_real vsplit
    as_strided_ detach_ resize_ resize_as_ set_ squeeze_ swapaxes_ swapdims_ t_ transpose_
    unsqueeze_
"""

# The op of the reference that does, from Python, what the ATen op does.
MODELLED_BY = {name: name for name in _SAME_NAME.split()} | {
    "_conj": "conj",
    "_neg_view": "imag",  # of a conjugated tensor
    "_reshape_alias": "reshape",
    "alias": "getitem",  # x[...]
    "lift_fresh": "tensor",
    "linalg_diagonal": "linalg.diagonal",
    "matrix_H": "H",
    "numpy_T": "T",
    "slice": "getitem",
}

_OUT_OF_SCOPE = {
    "sparse tensors are out of scope": (
        "_indices _sparse_broadcast_to _values ccol_indices coalesce col_indices crow_indices "
        "indices row_indices values"
    ),
    "nested tensors are out of scope": (
        "_nested_get_values _nested_view_from_buffer _nested_view_from_jagged"
    ),
    "autograd is out of scope": (
        "_fw_primal _make_dual _unpack_dual _test_autograd_multiple_dispatch_view"
    ),
    "named tensors, which torch had until 2.12, are out of scope": (
        "align_to refine_names rename rename_"
    ),
    "internal to autocast, which changes only the dtype": (
        "_autocast_to_full_precision _autocast_to_reduced_precision"
    ),
    "needs an accelerator, and changes only where the storage lives": "pin_memory",
    "internal to functionalization, which uses it to undo a slice": "slice_inverse",
}

# The reason that an ATen op has no rule.
NOT_MODELLED = {name: why for why, names in _OUT_OF_SCOPE.items() for name in names.split()}
