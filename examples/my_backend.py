"""A torch.compile back end with a bug of its own: it takes a clone to be needless."""

import torch
from torch._dynamo.backends.common import aot_autograd

from stridecheck import backend_target


def without_clones(graph, example_inputs):
    for node in graph.graph.nodes:
        if node.target is torch.ops.aten.clone.default:
            node.replace_all_uses_with(node.args[0])
    graph.recompile()
    return graph.forward


def my_backend(graph, example_inputs):
    return aot_autograd(fw_compiler=without_clones)(graph, example_inputs)


target = backend_target(my_backend)
