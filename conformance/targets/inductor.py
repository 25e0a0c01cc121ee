import os
import shutil
import sys
from dataclasses import replace

from conformance.interface.dynamo import compiled_with
from conformance.interface.target import Unavailable
from conformance.targets import aot_eager

_COMPILER = os.environ.get("CXX", {"darwin": "clang++", "win32": "cl"}.get(sys.platform, "g++"))
if not shutil.which(_COMPILER):
    raise Unavailable(f"inductor needs a C++ compiler, and {_COMPILER} was not found")

target = replace(
    compiled_with("inductor", False, "torch.compile with its default back end, on the CPU"),
    batch=32,
    stand_in=aot_eager.target,
    timeout=300,
)
