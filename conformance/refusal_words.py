"""What an error says if it turns a layout down, if a view cannot be made, and if memory ran out."""

import re
from collections.abc import Iterator

LAYOUT = re.compile(
    r"contig|stride|layout|align|storage.?offset|\boffset\b|channels.?last|memory.?format"
    r"|\bdense|\bpacked|overlap|is_conj|conjugate|is_neg|neg(ative)? bit|negation"
    r"|(row|col\w*).major|data_ptr|transposed|expanded|dim_order|\bgap(s|ped)\b|memory location",
    re.IGNORECASE,
)
VIEW = re.compile("view size is not compatible|Cannot view a tensor with shape")
_NO_MEMORY = re.compile("can't allocate memory|bad_alloc")
_NO_GPU_MEMORY = re.compile(
    r"\b(CUDA|HIP|XPU|MPS)\b.{0,20}out of memory|\bCU[A-Z_]+(OUT_OF_MEMORY|ALLOC(ATION)?_FAILED)"
)


def is_out_of_memory(error: BaseException | None) -> bool:
    return any(isinstance(e, MemoryError) or _NO_MEMORY.search(str(e)) for e in _and_earlier(error))


def is_out_of_gpu_memory(error: BaseException | None) -> bool:
    return any(
        type(e).__name__ == "OutOfMemoryError" or _NO_GPU_MEMORY.search(str(e))
        for e in _and_earlier(error)
    )


def _and_earlier(error: BaseException | None) -> Iterator[BaseException]:
    """Cleaning up after one may have raised another."""
    while error is not None:
        yield error
        error = error.__context__
