import os
import shutil
import sys
from dataclasses import replace

import torch
import torch._inductor.compile_fx  # once for all workers, which then share a precompiled header

from stridecheck.conformance.targets.builtin import aot_eager
from stridecheck.conformance.targets.dynamo import compiled_with
from stridecheck.conformance.targets.target import Function, Unavailable

_COMPILER = os.environ.get("CXX", {"darwin": "clang++", "win32": "cl"}.get(sys.platform, "g++"))
if not shutil.which(_COMPILER):
    raise Unavailable(f"inductor needs a C++ compiler, and {_COMPILER} was not found")


def without_cpp(program: Function) -> Function:
    """Inductor's passes, with eager's kernels."""
    torch.compiler.reset()
    return torch.compile(program, fullgraph=True, options={"disable_cpp_codegen": True})


target = replace(
    compiled_with("inductor", False, "torch.compile with its default back end, on the CPU"),
    batch=32,
    stand_in=(aot_eager.target, replace(aot_eager.target, compile=without_cpp, stand_in=None)),
    built_on="aot_eager",
    timeout=300,
)
