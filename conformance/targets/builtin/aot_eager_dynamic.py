from dataclasses import replace

from stridecheck.conformance.targets.builtin import functionalize
from stridecheck.conformance.targets.dynamo import compiled_with

target = replace(
    compiled_with("aot_eager", True, "aot_eager with symbolic sizes and strides"),
    stand_in=functionalize.target,
    built_on="aot_eager",
)
