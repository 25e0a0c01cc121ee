import json
import re
from pathlib import Path
from random import Random

import pytest
import torch

from stridecheck import reference_impl
from stridecheck.conformance import suite
from stridecheck.reference_impl.text import read_json

CORPUS = Path(suite.__file__).parent.parent / "corpus"


def named(folder):
    return [pytest.param(path, id=path.stem) for path in sorted((CORPUS / folder).glob("*.py"))]


@pytest.mark.parametrize("library", [torch, reference_impl], ids=["torch", "reference"])
@pytest.mark.parametrize("case", named("everyday"))
def test_an_everyday_case_has_its_expected_value(case, library):
    source = case.read_text()
    assert "assert " in source
    exec(source.replace("import torch\n", "\n"), {"torch": library})


@pytest.mark.sampled(2)
@pytest.mark.slow
@pytest.mark.skipif(not torch.__version__.startswith("2.13.0"), reason="these are 2.13.0's bugs")
@pytest.mark.parametrize("case", named("pytorch"))
def test_a_known_bug_shows_as_its_header_says(command, case):
    target, kind = re.search(r"target: (\w+), kind: ([\w-]+)", case.read_text()).groups()
    ran = command("replay", case, "--target", target)
    assert (ran.status, f": {kind} on {target}:" in ran.out) == (1, True)


@pytest.mark.slow
@pytest.mark.skipif(not torch.__version__.startswith("2.13.0"), reason="these are 2.13.0's bugs")
@pytest.mark.parametrize(
    "target",
    sorted({path.stem for path in (CORPUS.parent / "baselines").glob("*.json")} - {"torch"}),
)
@pytest.mark.parametrize("most", [4, pytest.param(None, marks=pytest.mark.release)])
def test_builtin_entries_stand(command, target, most):
    baseline = read_json(CORPUS.parent / "baselines" / f"{target}.json")
    if len(entries := baseline["targets"][target]) > (most or len(entries)):
        entries[:] = Random(0).sample(entries, most)
    Path("some.json").write_text(json.dumps(baseline))
    search = ("--examples", 1, "--ops", "t", "--seed", 0, "--jobs", 1, "--fail-on", "never")
    [run] = command("run", "--target", target, "--baseline", "some.json", *search).report["targets"]
    assert {entry["state"] for entry in run["baseline"]} == {"stands"}


@pytest.mark.slow
def test_the_cpu_as_a_device_is_clean(command):
    ran = command("run", "--target", "device:cpu", "--examples", 2000)
    own = {finding["op"] for finding in ran.findings if finding["status"] != "inherited"}
    # Eager's median reads stray memory, so now and then its failure cannot be matched.
    assert own <= {"median"}
    assert ran.status == bool(own)
