"""The repro script for one of PyTorch's samples: plain torch, with its tensors written out."""

import ast
import sys
from collections.abc import Iterator
from dataclasses import replace
from math import isfinite
from textwrap import dedent, fill
from typing import Any

import torch

from stridecheck.conformance.calls.running.memory import saving_through
from stridecheck.conformance.calls.samples.call import SampleCall
from stridecheck.conformance.calls.samples.mishandled import Probe
from stridecheck.conformance.calls.samples.subject import SampleDriver
from stridecheck.conformance.calls.writeup.finding import write_up_call
from stridecheck.conformance.calls.writeup.script import CallScript
from stridecheck.conformance.programs.causes.finding import Finding
from stridecheck.conformance.programs.writeup.script import folders_of, in_context
from stridecheck.conformance.scripts import syntax
from stridecheck.conformance.scripts.excerpt import Excerpt
from stridecheck.conformance.scripts.standalone import Standalone
from stridecheck.reports import record
from stridecheck.strategies.calls.trial import SAVED


def write_up_sample(driver: SampleDriver, finding: Finding) -> record.Finding:
    name, target = driver.loaded.name, driver.target
    if probe := driver.probe(finding.program.call):
        return write_up_call(name, finding, *_of_probe(probe))
    script = _SampleScript(driver, finding)
    sample = script.sample
    written = write_up_call(name, finding, script.text(), sample.expression)
    if not (target.compile or target.context):
        return written
    excerpt, source = Excerpt({"result", *sample.tensors}), written.source
    if target.compile:
        compiled = excerpt.call(target.compile, "compiled", sample.spelled.source)
        source = write_up_call(name, finding, "", f"{compiled}({', '.join(sample.tensors)})").source
    return replace(written, applied=excerpt.text(in_context(driver, excerpt, source.splitlines())))


class _SampleScript(CallScript[SampleDriver]):
    copies_adapter = True

    @property
    def sample(self) -> SampleCall:
        assert isinstance(self._call, SampleCall)
        return self._call

    def _preamble(self) -> list[str]:
        folders = folders_of(self._standalone.imported, self._driver.loaded.folders)
        return ["import sys", f"sys.path[:0] = {folders!a}"] if folders else []

    def _loading(self) -> Iterator[str]:
        for module in self._driver.loaded.imports:
            self._standalone.import_for_effect(module)
        yield f"fn, kwargs = ({self.sample.spelled.source}), {{}}"
        yield "args = ["
        for name, x in self.sample.tensors.items():
            yield f"    # {name}"
            indents = {"initial_indent": " " * 4, "subsequent_indent": " " * 8}
            yield fill(f"{written_out(x)},", 100, break_on_hyphens=False, **indents)  # type: ignore[arg-type]
        yield "]"

    def _contexts(self) -> list[str]:
        context = self.sample.target.context
        own = [self._standalone.call(context, "context")] if context else []
        return [*own, *super()._contexts()]

    def _forward(self) -> Iterator[str]:
        if compiler := self.sample.target.compile:
            yield f"result = {self._standalone.call(compiler, 'compiled', 'fn')}(*args)"
        elif any(name.startswith(f"{SAVED}[") for name, _ in self._trial.layouts):
            yield "def saved(number, x):"
            yield f'    name = f"{SAVED}[{{number}}]"'
            yield "    return place(name, x, layouts) if name in layouts else x"
            yield f"with {self._refer(saving_through)}(saved, args):"
            yield "    result = fn(*args)"
        else:
            yield "result = fn(*args)"


def written_out(x: torch.Tensor) -> str:
    digits = 17 if x.dtype in (torch.float64, torch.complex128) else 9  # enough to give it back

    def text(value: Any) -> str:
        if isinstance(value, list):
            return f"[{', '.join(map(text, value))}]"
        if isinstance(value, complex):
            return f"complex({text(value.real)}, {text(value.imag)})"
        if not isinstance(value, float):
            return repr(value)
        return repr(float(f"{value:.{digits}g}")) if isfinite(value) else f"float('{value}')"

    values = text(x.tolist())
    device = "" if x.is_cpu else f", device={str(x.device)!r}"
    return (
        f"torch.tensor({values}, dtype={x.dtype}{device}{', requires_grad=True' * x.requires_grad})"
    )


def _of_probe(probe: Probe) -> tuple[str, str]:
    standalone = Standalone(None, ("expected", "actual"))
    standalone.refer(sys, "sys")
    name = standalone.refer(probe.run, "probe")
    blocks = [
        "\n".join(
            ["# Found by stridecheck. Exits with status 0 once this holds.", *standalone.imports]
        ),
        *standalone.definitions,
        dedent(f"""\
            expected, actual = {name}()
            print("expected", expected)
            print("actual  ", actual)
            sys.exit(0 if actual == expected else 1)
        """),
    ]
    node = syntax.definition(probe.run)  # type: ignore[arg-type]
    assert node is not None
    return "\n\n\n".join(blocks), "\n".join(map(ast.unparse, node.body[1:]))
