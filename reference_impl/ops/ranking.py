"""The order of the ops. Within a family it is plainest first.

Reduction follows it and seeds draw from it, so moving an op changes the ids of findings.
"""

from stridecheck.reference_impl.registry import OPS

_ORDER = """
    arange tensor zeros ones full empty empty_strided view transpose clone add neg sub mul abs
    floor_divide copysign eq ne lt le gt ge where equal getitem fill_ add_ copy_ setitem zero_
    sub_ mul_ floor_divide_ abs_ clamp_ cat stack flip roll index_select gather masked_select
    slice_scatter select_scatter diagonal_scatter as_strided_scatter sum argmax argmin reshape
    unsqueeze squeeze flatten unflatten ravel view_as reshape_as permute t T mT movedim swapaxes
    swapdims moveaxis select narrow unbind split split_with_sizes chunk tensor_split hsplit
    vsplit dsplit is_contiguous contiguous to detach positive resolve_conj resolve_neg expand
    expand_as broadcast_to diagonal linalg.diagonal unfold as_strided conj real imag
    view_as_real view_as_complex adjoint mH H repeat zeros_like ones_like empty_like view_copy
    slice_copy narrow_copy transpose_copy permute_copy t_copy unsqueeze_copy squeeze_copy
    select_copy expand_copy detach_copy unbind_copy split_copy split_with_sizes_copy
    diagonal_copy unfold_copy view_as_real_copy view_as_complex_copy as_strided_copy alias_copy
    transpose_ unsqueeze_ t_ swapaxes_ swapdims_ squeeze_ detach_ as_strided_ resize_ resize_as_
    set_
"""


def rank_ops() -> None:
    """Put the table in this order. Ops that are not listed come last, by name."""
    for name in dict.fromkeys([*_ORDER.split(), *sorted(OPS)]):
        OPS[name] = OPS.pop(name)
