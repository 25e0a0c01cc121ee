"""The repro script: the program in the target's own terms, and one check."""

from textwrap import indent
from typing import Any

from conformance.causes import moments_until
from conformance.checking import Divergence, Subject
from conformance.checking.pulse import SETUP
from conformance.checking.spelled import SpelledPrinter
from conformance.observers import write_shows
from conformance.writeup.standalone import Standalone
from reference_impl.dtypes import DTYPES
from reference_impl.program import Step
from reference_impl.program.printer import INDENT
from reference_impl.program.trace import Moment
from strategies.generate import Generated


def repro_script(subject: Subject, case: Generated, divergence: Divergence, about: str) -> str:
    loaded, target = subject.loaded, subject.target
    standalone = Standalone(None if target.library is loaded.home else loaded.home)
    expected, lines = _Script(subject, case, divergence, standalone).write()
    if target.context:
        lines = [f"with {standalone.refer(target.context, 'context')}():", *_indented(lines)]
    label = " (deliberately wrong)" if target.demo else ""
    imports = [f"import {module}" for module in loaded.imports] + standalone.imports
    own_code = loaded.imports or not loaded.home.__name__.startswith("conformance.")
    sections = [
        f"# {divergence.kind} on {loaded.name!a}{label}: {about!a}\n"
        "# Exits with status 0 once the target gives what eager PyTorch gives.\nimport sys",
        f"sys.path[:0] = {list(dict.fromkeys(loaded.folders))!a}" if own_code else "",
        "\n".join(dict.fromkeys(imports)),
        *standalone.definitions,
        f'expected = {expected}\nprint("expected", expected, flush=True)',
        "\n".join(lines),
        'print("actual  ", actual)\nsys.exit(0 if actual == expected else 1)',
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


class _Script:
    def __init__(
        self, subject: Subject, case: Generated, divergence: Divergence, standalone: Standalone
    ) -> None:
        self._subject = subject
        self._case = case
        self._divergence = divergence
        self._refer = standalone.refer
        self._printer = SpelledPrinter(subject, standalone.refer)
        self._moment = moments_until(case.trace, divergence)[-1]

    def write(self) -> tuple[str, list[str]]:
        """The expected value, and the lines that compute `actual`."""
        before, last = self._compiled() if self._subject.target.compile else self._op_by_op()
        kind, aspect, expected = self._divergence[:3]
        if aspect == "process":
            return '"runs to the end"', self._survives(before, last)
        if aspect == "error":
            wanted = expected.partition(":")[0] if kind == "error-type" else "an error"
            return repr(wanted if expected else "no error"), [
                *before,
                *self._catching(last, wanted),
            ]
        if aspect == "results" and kind == "shape":
            assert self._moment.step is not None
            return repr(expected), [
                *before,
                f"actual = len({self._printer.expression(self._moment.step)})",
            ]
        if self._moment.error:
            last = ["try:", *_indented(last), "except Exception:", INDENT + "pass"]
        if aspect in ("values", "memory"):
            expected = [value if value == value else None for value in expected]
        return self._printer.value(expected), [*before, *last, *self._observation(expected)]

    def _op_by_op(self) -> tuple[list[str], list[str]]:
        """The lines before the step that diverges, and that step's."""
        program, trace = self._case
        call = self._divergence.call
        stages = [trace.setup, *trace.calls[: call + 1]]
        stages[-1] = stages[-1][: self._divergence.at]
        lines = self._printer.steps(_steps(stages[0]))
        for names, moments in zip(program.calls, stages[1:] if call != SETUP else ()):
            if names != program.params:
                lines.append(f"{', '.join(program.params)} = {', '.join(names)}")
            lines += self._printer.steps(_steps(moments))
        step = self._moment.step
        return lines, [self._printer.statement(step)] if step else []

    def _compiled(self) -> tuple[list[str], list[str]]:
        program = self._case.program
        calls = [f"function({', '.join(call)})" for call in program.calls]
        calls = calls[: self._divergence.call + 1]
        result = f"[{calls[-1]}]" if len(program.returns) == 1 else calls[-1]
        return [*self._printer.steps(program.setup), "", *self._printer.function(program), ""], [
            f"function = {self._refer(self._subject.target.compile, 'compiled')}(program)",
            *calls[:-1],
            f"result = {result}",
        ]

    def _survives(self, before: list[str], last: list[str]) -> list[str]:
        import faulthandler

        handler = self._refer(faulthandler, "faulthandler")
        lines = [f"{handler}.enable()"]
        if self._divergence.kind == "hang":
            lines.append(f"{handler}.dump_traceback_later({self._subject.timeout}, exit=True)")
        if read := self._subject.observers["values"]:
            names = [sight.name for sight in self._moment.sights if sight.storage]
            last = last + [f"{self._refer(read, 'values')}({n})" for n in dict.fromkeys(names)]
        guarded = ["try:", *_indented(last or ["pass"]), "except Exception as error:"]
        return [
            *lines,
            *before,
            *guarded,
            INDENT + "print(repr(error))",
            'actual = "runs to the end"',
        ]

    def _catching(self, last: list[str], wanted: str) -> list[str]:
        name = '"an error"'
        if self._divergence.kind == "error-type":
            own = [
                c for c, meant in self._subject.target.errors.items() if meant.__name__ == wanted
            ]
            classes = ", ".join([wanted, *(self._refer(c, "Error") for c in own)])
            name = f"{wanted!r} if isinstance(error, ({classes},)) else type(error).__name__"
        caught = ['print(f"{type(error).__name__}: {error}"[:500])', f"actual = {name}"]
        lines = ["try:", *_indented([*last, 'actual = "no error"'])]
        return [*lines, "except Exception as error:", *_indented(caught)]

    def _observation(self, expected: Any) -> list[str]:
        subject, aspect, names = self._subject, self._divergence.aspect, self._divergence.names
        shown = next(sight.shown for sight in self._moment.sights if sight.name == names[0])
        if aspect == "results":
            return [f"actual = {names[0]}"]
        if aspect == "write":
            read = self._refer(subject.observers["values"], "values")
            arguments = [*names, str(len(shown.shape)), read, self._refer(subject.write, "write")]
            return [f"actual = {self._refer(write_shows, 'write_shows')}({', '.join(arguments)})"]
        look = self._refer(subject.observers[aspect], aspect)
        if aspect == "storage":
            return [f"actual = {look}({names[0]}) == {look}({names[1]})  # one storage?"]
        lines = [f"actual = {look}({names[0]})"]
        size = DTYPES[shown.dtype].itemsize
        if aspect == "strides" and subject.target.strides_in_bytes:
            lines.append(f"actual = tuple(stride // {size} for stride in actual)")
        elif aspect == "offset" and subject.target.strides_in_bytes:
            lines.append(f"actual //= {size}")
        elif isinstance(expected, tuple):
            lines = [f"actual = tuple({look}({names[0]}))"]
        elif isinstance(expected, list) and None in expected:
            lines.append("actual = [e if e is None else a for e, a in zip(expected, actual)]")
        return lines


def _steps(moments: list[Moment]) -> list[Step]:
    return [moment.step for moment in moments if moment.step]


def _indented(lines: list[str]) -> list[str]:
    return [indent(line, INDENT) for line in lines]
