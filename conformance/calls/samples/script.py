"""The repro script for one of PyTorch's samples: plain torch, with its tensors written out."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from math import isfinite
from textwrap import dedent, wrap
from typing import Any

import torch

from stridecheck.conformance.calls.running.memory import saving_through
from stridecheck.conformance.calls.samples.call import SampleCall
from stridecheck.conformance.calls.samples.mishandled import Probe
from stridecheck.conformance.calls.script import CallScript
from stridecheck.conformance.calls.subject import CallSubject
from stridecheck.conformance.calls.writeup.finding import write_up_call
from stridecheck.conformance.harness.findings import Finding
from stridecheck.conformance.scripts import syntax
from stridecheck.conformance.scripts.checkout import CANNOT_RUN
from stridecheck.conformance.scripts.excerpt import Excerpt
from stridecheck.conformance.scripts.source import adapter_of, in_context, indented
from stridecheck.conformance.scripts.standalone import Standalone
from stridecheck.reports import record
from stridecheck.strategies.calls.trial import SAVED, Trial


def write_up_sample(subject: CallSubject, finding: Finding[Trial]) -> record.Finding:
    origin, target = subject.checker.origin, subject.loaded.target
    script = _SampleScript(subject, finding, adapter_of(subject.loaded))
    sample = script.call
    written = script.finding()
    if not (target.compile or target.context):
        return written
    excerpt, source = Excerpt({"result", *sample.tensors}), written.source
    if target.compile:
        compiled = excerpt.call(target.compile, "compiled", sample.spelled.source)
        source = write_up_call(
            origin, finding, "", f"{compiled}({', '.join(sample.tensors)})"
        ).source
    return replace(written, applied=excerpt.text(in_context(target, excerpt, source.splitlines())))


class _SampleScript(CallScript):
    call: SampleCall

    def example(self) -> Iterator[str]:
        for module in self.subject.loaded.imports:
            self.standalone.import_for_effect(module)
        yield from (f"fn = {self.call.spelled.source}", "args = [")
        for name, x in self.call.tensors.items():
            lines = wrap(
                f"{written_out(x)},", 96, subsequent_indent=" " * 4, break_on_hyphens=False
            )
            yield from indented([f"# {name}", *lines])
        yield "]"

    def contexts(self) -> list[str]:
        context = self.call.target.context
        own = [self.standalone.call(context, "context")] if context else []
        return own + super().contexts()

    def forward(self, arguments: str) -> Iterator[str]:
        saved = [name for name, _ in self.trial.layouts if name.startswith(f"{SAVED}[")]
        if compiler := self.call.target.compile:
            yield f"result = {self.standalone.call(compiler, 'compiled', 'fn')}({arguments})"
        elif saved:
            yield "def saved(number, x):"
            for name in saved:
                yield f"    if number == {name[len(SAVED) + 1 : -1]}:"
                yield from indented(indented(self.laying_out({name: "x"})))
            yield from ("    return x", f"with {self.refer(saving_through)}(saved, [{arguments}]):")
            yield from indented(super().forward(arguments))
        else:
            yield from super().forward(arguments)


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


def probe_script(probe: Probe) -> tuple[str, str]:
    standalone = Standalone(None, ("expected", "actual"))
    name = standalone.refer(probe.run, "probe")
    title = "# Found by stridecheck. Exits with status 0 once this holds."
    blocks = [
        "\n".join([title, *CANNOT_RUN, *standalone.imports]),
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
