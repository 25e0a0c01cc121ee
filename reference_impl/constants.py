"""The named constants that a program may pass: dtypes and memory formats."""

from stridecheck.reference_impl.dtypes import DTYPES, DType
from stridecheck.reference_impl.memory_formats import MemoryFormat

CONSTANTS: dict[str, DType | MemoryFormat] = {**DTYPES, **MemoryFormat.__members__}

SYNONYMS = {
    "long": "int64",
    "int": "int32",
    "short": "int16",
    "half": "float16",
    "float": "float32",
    "double": "float64",
    "cfloat": "complex64",
    "cdouble": "complex128",
}

# The dtype that each method such as `x.float()` converts to.
CAST_METHODS = {
    method: DTYPES[name]
    for method, name in (
        SYNONYMS | {"bool": "bool", "bfloat16": "bfloat16", "byte": "uint8", "char": "int8"}
    ).items()
}
