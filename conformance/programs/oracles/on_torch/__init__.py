"""The side of the eager oracle that needs torch."""

from stridecheck.conformance.programs.oracles.on_torch.catalog import tensor_ops
from stridecheck.conformance.programs.oracles.on_torch.steps import answer

__all__ = ["answer", "tensor_ops"]
