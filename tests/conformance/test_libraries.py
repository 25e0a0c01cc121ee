"""The adapters for real libraries."""

import ast
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
ADAPTERS = ROOT / "conformance/targets/libraries"
SEARCH = ("--seed", 0, "--jobs", 1)
VIEWS = "view,reshape,transpose,permute,unsqueeze,getitem,fill_"


def needs(library):
    """Not `importorskip`: this process must stay free of the library's threads and handlers."""
    return pytest.mark.skipif(not find_spec(library), reason=f"{library} is not installed")


@pytest.mark.parametrize("name", ["numpy", "onnx_runtime", "paddle", "tinygrad", "two_tensor"])
def test_an_adapter_uses_only_the_public_interface(name):
    nodes = ast.walk(ast.parse((ADAPTERS / f"{name}.py").read_text()))
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert {module for module in modules if module.startswith("stridecheck")} == {"stridecheck"}


@pytest.mark.parametrize("name", ["numpy", "paddle", "tinygrad"])
def test_a_missing_library_is_one_line_that_says_what_to_install(command, folder, name):
    folder("hide.py", f"import sys\nsys.modules[{name!r}] = None")
    ran = command("run", "--target", name, "--import", "hide")
    assert (ran.status, len(ran.err.splitlines())) == (2, 1)
    assert f"pip install {name}" in ran.err


def test_the_tutorial_is_short_and_is_the_one_in_the_manual():
    source = (ADAPTERS / "numpy.py").read_text()
    assert len(source.splitlines()) < 60
    assert source[source.index("def owner") :] in (ROOT / "docs/targets.md").read_text()


@pytest.mark.slow
@needs("numpy")
def test_numpy_conforms(command):
    ran = command("run", "--target", "numpy", "--examples", 80, *SEARCH)
    [target] = ran.report["targets"]
    assert ran.status == 0
    assert all(
        target["ops"][op]["compared"] > 5 for op in ("view", "reshape", "transpose", "setitem")
    )
    assert not {"strides", "offset", "storage"} & set(target["unobserved"])


@needs("numpy")
def test_numpy_diverges_if_its_transpose_is_taken_for_torchs(command, folder):
    careless = '"transpose": lambda x, *dims: x.transpose(dims)'
    source = (ADAPTERS / "numpy.py").read_text().replace('"transpose": "swapaxes"', careless)
    case = folder("case.py", "import torch\ntorch.tensor([[1, 2], [3, 4]]).transpose(0, 1)")
    assert command("replay", case, "--target", "numpy").status == 0
    assert command("replay", case, "--target", folder("careless.py", source)).status == 1


@pytest.mark.slow
def test_two_tensor_conforms_on_views_and_writes(command):
    real = ("--dtypes", "int64,float32,bool")  # it loses the conjugate bit of complex inputs
    ran = command(
        "run", "--target", "two_tensor", "--ops", VIEWS, *real, "--examples", 100, *SEARCH
    )
    assert (ran.status, ran.findings) == (0, [])


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=needs(name)) for name in ("paddle", "tinygrad")]
)
def test_plain_views_conform(command, name):
    search = ("--ops", "permute,unsqueeze", "--examples", 20, *SEARCH)
    ran = command("run", "--target", name, *search)
    assert ran.status == 0
    assert ran.report["targets"][0]["ops"]["permute"]["compared"] > 10


def test_the_onnx_recipe_is_the_one_in_the_manual():
    source = (ADAPTERS / "onnx_runtime.py").read_text()
    assert source[source.index("def exported") :] in (ROOT / "docs/targets.md").read_text()


@pytest.mark.slow
@needs("onnxruntime")
def test_onnx_runtime_conforms_on_views_unless_its_inputs_are_misread(command, folder):
    search = ("--ops", "permute,reshape,getitem", "--examples", 8, "--dtypes", "float32", *SEARCH)
    ran = command("run", "--target", "onnx_runtime", *search)
    [target] = ran.report["targets"]
    assert (ran.status, target["steps"] > 8, "fill_" in target["missing_ops"]) == (0, True, True)
    misread = "given[each.name].numpy().T.reshape(given[each.name].shape)"
    source = (ADAPTERS / "onnx_runtime.py").read_text().replace("given[each.name].numpy()", misread)
    case = "import torch\nx = torch.arange(6).view(2, 3)\ndef f(x):\n    return x.t()\nf(x)"
    ran = command("replay", folder("case.py", case), "--target", folder("careless.py", source))
    assert (ran.status, "value on careless.py" in ran.out) == (1, True)
