"""A function with a layout bug, for the manual's first commands."""

import torch


def scale(x, weight):
    # As a kernel does when it takes the address of `weight`, and not its stride.
    return x * weight.as_strided(weight.shape, (1,))


def calls():
    yield scale, (torch.randn(2, 3), torch.randn(3))
