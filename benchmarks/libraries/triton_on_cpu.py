"""Import this before any kernel. It fills three gaps in the interpreter of Triton 3.9."""

import os

os.environ["TRITON_INTERPRET"] = "1"

import numpy
import triton.language as tl
from triton.language.extra import libdevice
from triton.runtime import autotuner, interpreter

# libdevice's functions return None.
libdevice.rsqrt = lambda x: tl.rsqrt(x)
libdevice.tanh = lambda x: 2 / (1 + tl.exp(-2 * x)) - 1

# Autotuning needs a driver.
autotuner.Autotuner.prune_configs = lambda self, kwargs: self.configs[:1]


# A float argument stays a Python float.
def convert(argument, others=interpreter._implicit_cvt):
    if not isinstance(argument, float):
        return others(argument)
    data = numpy.array([argument], dtype=numpy.float32)
    return tl.tensor(interpreter.TensorHandle(data, tl.float32), tl.float32)


interpreter._implicit_cvt = convert
