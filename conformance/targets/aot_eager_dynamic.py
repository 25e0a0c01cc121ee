from dataclasses import replace

from stridecheck.conformance.interface.dynamo import compiled_with
from stridecheck.conformance.targets import functionalize

target = replace(
    compiled_with("aot_eager", True, "aot_eager with symbolic sizes and strides"),
    stand_in=functionalize.target,
    built_on="aot_eager",
)
