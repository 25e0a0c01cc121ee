from conformance.targets._dynamo import compiled_with

target = compiled_with("aot_eager", False, "torch.compile up to AOTAutograd, with eager kernels")
