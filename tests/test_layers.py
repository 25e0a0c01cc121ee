import ast
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
IMPORT_EVERYTHING = """
import pkgutil, sys
before = set(sys.modules)
import {0}
for module in pkgutil.walk_packages(getattr({0}, "__path__", []), "{0}."):
    __import__(module.name)
loaded = {{name.partition(".")[0] for name in set(sys.modules) - before}}
print(*sorted(loaded - sys.stdlib_module_names))
"""


def imported_by(package):
    code = IMPORT_EVERYTHING.format(package)
    return subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_the_reference_needs_only_the_standard_library():
    assert imported_by("stridecheck.reference_impl") == ["stridecheck"]


def private_names(path):
    """Those that it takes from elsewhere: in imports, as attributes, and as modules' names."""
    for node in ast.walk(ast.parse(path.read_text())):
        match node:
            case ast.Import() | ast.ImportFrom():
                yield from re.findall(r"\b_[A-Za-z]\w*", ast.unparse(node))
            case ast.Attribute(owner, name) if ast.unparse(owner) not in ("self", "cls", "super()"):
                yield from re.findall(r"^_[A-Za-z]\w*", name)
            case ast.Constant(str(text)):
                yield from re.findall(r"^torch\.(?:\w+\.)*(_\w+)", text)


def test_torchs_private_names_are_in_one_place():
    standard = {"_replace", "_make", "_fields", "_asdict", "_exit", "_getframe"}
    standard |= {"_shutdown", "_mock_return_value", "_mock_wraps", "_current_frames"}
    pytests, ours = {"_anonymous", "_groups"}, {"_compared", "_passed", "_parser"}
    found = {
        path.relative_to(ROOT).as_posix()
        for package in ("conformance", "stridecheck")
        for path in (ROOT / package).rglob("*.py")
        if not {"torch_internals", "triton", "corpus"} & set(path.parts)
        and set(private_names(path)) - standard - pytests - ours
    }
    # Each of these targets is a private part of torch.
    targets = ("builtin/aot_autograd", "builtin/fake", "builtin/inductor", "builtin/refs")
    assert found == {
        f"conformance/targets/{name}.py" for name in (*targets, "libraries/two_tensor")
    }
