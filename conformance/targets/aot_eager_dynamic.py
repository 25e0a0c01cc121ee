from dataclasses import replace

from conformance.targets import functionalize
from conformance.targets._dynamo import compiled_with

target = replace(
    compiled_with("aot_eager", True, "aot_eager with symbolic sizes and strides"),
    stand_in=functionalize.target,
)
