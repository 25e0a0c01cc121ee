import torch
from torch._subclasses import fake_tensor

from stridecheck.conformance.targets.target import Target
from stridecheck.conformance.targets.unsupported import says_unsupported
from stridecheck.conformance.torch_internals.dynamo import load_dynamo

_NEEDS_VALUES = (
    fake_tensor.DataDependentOutputException,
    fake_tensor.DynamicOutputShapeException,
    fake_tensor.UnsupportedFakeTensorException,
    fake_tensor.UnsupportedOperatorException,
)


def uncached_mode() -> fake_tensor.FakeTensorMode:
    mode = fake_tensor.FakeTensorMode()
    # All modes share one cache, so with it a result depends on what the process ran before.
    mode.cache_enabled = False
    return mode


load_dynamo()
target = Target(
    library=torch,
    description="FakeTensor, which torch.compile and export use to work out layouts",
    context=uncached_mode,
    observers={"values": None},
    unsupported=lambda error: says_unsupported(error) or isinstance(error, _NEEDS_VALUES),
    freedoms=("overlapping-write", "refusal-of-values"),
)
