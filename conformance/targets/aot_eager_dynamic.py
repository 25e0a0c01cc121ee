from conformance.targets._dynamo import compiled_with

target = compiled_with("aot_eager", True, "aot_eager with symbolic sizes and strides")
