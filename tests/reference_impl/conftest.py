from math import prod

import pytest
import torch

from stridecheck import reference_impl


@pytest.fixture(params=[reference_impl, torch], ids=["reference", "torch"])
def library(request):
    return request.param


@pytest.fixture(scope="session")
def evaluate():
    """Run statements that "; " separates, and give the value of the last, an expression."""

    def run(library, source):
        names = {
            "torch": library,
            "last": library.channels_last,
            "a": lambda *shape: library.arange(prod(shape)).view(shape).clone(),
            "z": lambda count: library.tensor([complex(0, at + 1) for at in range(count)]),
        }
        statements, _, expression = source.rpartition("; ")
        exec(statements, names)
        return eval(expression, names)

    return run
