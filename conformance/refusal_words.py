"""What an error says if it turns a layout down, if a view cannot be made, and if memory ran out."""

import re

LAYOUT = re.compile(
    r"contig|stride|layout|align|storage.?offset|\boffset\b|channels.?last|memory.?format"
    r"|\bdense|\bpacked|overlap|is_conj|conjugate|is_neg|neg(ative)? bit|negation"
    r"|(row|col\w*).major|data_ptr|transposed|expanded|dim_order|\bgap(s|ped)\b|memory location",
    re.IGNORECASE,
)
VIEW = re.compile("view size is not compatible|Cannot view a tensor with shape")
_NO_MEMORY = re.compile("can't allocate memory|bad_alloc")


def is_out_of_memory(error: BaseException | None) -> bool:
    """Cleaning up after it may have raised another error."""
    if error is None:
        return False
    said = isinstance(error, MemoryError) or bool(_NO_MEMORY.search(str(error)))
    return said or is_out_of_memory(error.__context__)
