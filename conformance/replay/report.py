"""A bug report's code, made to run on the CPU."""

import ast
import os
import re
from typing import NamedTuple

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.program.load import MAX_CASE_BYTES, is_json
from stridecheck.reference_impl.program.parser.source import python_in
from stridecheck.reference_impl.text import read_text

MOVED = "__moved__"  # the function that stands for `.cuda()`
_GPU = "(cuda|mps|xpu)"
_DEVICE = re.compile(rf"{_GPU}(:\d+)?|f'{_GPU}:{{.*}}'")
_OF_A_GPU = re.compile(rf"torch\.(?:backends\.)?{_GPU}\.(\w+)")
_ANSWERS: dict[str, bool | int | str | None] = {
    **dict.fromkeys(("synchronize", "set_device", "empty_cache", "reset_peak_memory_stats")),
    **dict.fromkeys(("is_available", "is_bf16_supported"), True),
    **dict.fromkeys(("current_device", "get_device_name"), "cpu"),
    "device_count": 1,
}


class Report(NamedTuple):
    path: str
    tree: ast.Module
    text: str  # the code alone, on its own lines
    is_for_a_gpu: bool
    file: str  # the whole path


def read_report(path: str) -> Report:
    if is_json(path, text := read_text(path, MAX_CASE_BYTES)):
        raise BadInput(f"{path} is a stored case, which holds no code; replay it without --run")
    tree, text = python_in(text, path)
    before = ast.dump(tree)
    ast.fix_missing_locations(_OnTheCpu().visit(tree))
    return Report(path, tree, text, ast.dump(tree) != before, os.path.abspath(path))


class _OnTheCpu(ast.NodeTransformer):
    """The code is rewritten, since a compiler would trace a mode or a patch."""

    def visit(self, node: ast.AST) -> ast.AST:
        new = self._replacement(self.generic_visit(node))
        return ast.copy_location(new, node) if new else node

    def _replacement(self, node: ast.AST) -> ast.expr | None:
        match node:
            case ast.Constant(str(text)) if _DEVICE.fullmatch(text):
                return ast.Constant("cpu")
            case ast.JoinedStr() if _DEVICE.fullmatch(ast.unparse(node)):
                return ast.Constant("cpu")
            case ast.Attribute(x, "is_cuda"):
                return ast.Attribute(x, "is_cpu", ast.Load())
            case ast.Attribute(ast.Attribute(ast.Name("torch") as torch, "cuda"), "amp"):
                return ast.Attribute(ast.Attribute(torch, "cpu", ast.Load()), "amp", ast.Load())
            case ast.Call(ast.Attribute(x, "cuda" | "xpu")):
                return ast.Call(ast.Name(MOVED, ast.Load()), [x], [])
            case ast.Call(ast.Attribute(_, name) as function) if name in _ANSWERS:
                if _OF_A_GPU.fullmatch(ast.unparse(function)):
                    return ast.Constant(_ANSWERS[name])
        return None
