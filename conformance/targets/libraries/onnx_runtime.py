"""ONNX Runtime, as an example of a runtime that takes an exported model."""

from importlib.util import find_spec
from typing import Any

import torch

from stridecheck import Target, Unavailable

if missing := [name for name in ("onnxruntime", "onnxscript") if not find_spec(name)]:
    raise Unavailable(f"pip install {' '.join(missing)}")

import onnxruntime  # type: ignore[import-not-found, import-untyped, unused-ignore]


def exported(program: Any) -> Any:
    class Model(torch.nn.Module):
        def forward(self, *inputs: torch.Tensor) -> Any:
            return program(*inputs)

    def call(*inputs: torch.Tensor) -> Any:
        packed = tuple(x.clone(memory_format=torch.contiguous_format) for x in inputs)
        names = [f"input{at}" for at in range(len(inputs))]
        model: Any = torch.onnx.export(Model().eval(), packed, input_names=names, dynamo=True)
        if not model.model_proto.graph.output:
            return None
        session = onnxruntime.InferenceSession(model.model_proto.SerializeToString())
        given = dict(zip(names, packed))
        feed = {each.name: given[each.name].numpy() for each in session.get_inputs()}
        results = tuple(map(torch.from_numpy, session.run(None, feed)))
        return results[0] if len(results) == 1 else results

    return call


def lacks(error: BaseException | None) -> bool:
    """The exporter has no function for an op, or the runtime no kernel."""
    names = ("DispatchError", "NotImplemented")
    return error is not None and (type(error).__name__ in names or lacks(error.__cause__))


MUTATING = ["family:write", "family:restride"]
ADDRESSING_STORAGE = ["as_strided", "as_strided_copy", "as_strided_scatter"]

target = Target(
    library=torch,
    description="torch.onnx.export, run by ONNX Runtime",
    compile=exported,
    ops=dict.fromkeys([*MUTATING, *ADDRESSING_STORAGE, "family:check", "autograd.grad"]),
    constants=dict.fromkeys(["bfloat16", "complex64", "complex128"]),
    observers=dict.fromkeys(["strides", "offset", "contiguous", "bits", "storage", "memory"]),
    unsupported=lacks,
)
