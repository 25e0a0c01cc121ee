"""What an error says if it turns a layout down, and if it is a view that could not be made."""

import re

LAYOUT = re.compile(
    r"contig|stride|layout|align|storage.?offset|\boffset\b|channels.?last|memory.?format"
    r"|\bdense|\bpacked|overlap|is_conj|conjugate|is_neg|neg(ative)? bit|negation"
    r"|(row|col\w*).major|data_ptr|transposed|expanded|dim_order|\bgap(s|ped)\b|memory location",
    re.IGNORECASE,
)
VIEW = re.compile("view size is not compatible|Cannot view a tensor with shape")
