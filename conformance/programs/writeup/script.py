"""The repro script: the program in the target's own terms, and one check."""

import faulthandler
import sys
from collections.abc import Callable, Iterator
from math import prod
from typing import Any

from stridecheck.conformance.harness.findings import Divergence, Finding
from stridecheck.conformance.programs.moments import SETUP, first_difference, moments_until
from stridecheck.conformance.programs.observe.driver import THREADS, TORCH_ERRORS, Driver
from stridecheck.conformance.programs.observe.printer import TargetPrinter
from stridecheck.conformance.rounding.lists import Near
from stridecheck.conformance.scripts.checkout import CANNOT_RUN
from stridecheck.conformance.scripts.excerpt import Excerpt
from stridecheck.conformance.scripts.source import (
    adapter_of,
    checkout_of,
    comment,
    in_context,
    indented,
)
from stridecheck.conformance.scripts.standalone import Standalone
from stridecheck.conformance.targets import observers
from stridecheck.reference_impl.dtypes import DTYPES
from stridecheck.reference_impl.observation import LARGE
from stridecheck.reference_impl.program import Program
from stridecheck.reference_impl.program.printer import INDENT
from stridecheck.reference_impl.program.trace import Moment, Traced

_OWN_NAMES = (
    "sys",
    "spec",
    "root",
    "program",
    "function",
    "result",
    "error",
    "expected",
    "actual",
    "earlier",
    "rounding",
)
_PART = 32  # of a large tensor's values
_DESCRIBED = 'f"{type(error).__name__}: {error}"'


def repro_script(
    driver: Driver, case: Traced, finding: Finding[Program], about: str
) -> tuple[str, str]:
    """The script, and for a report, the program as the target runs it."""
    divergence = finding.divergence
    loaded, target, program = driver.loaded, driver.target, case.program
    every = (*finding.ran_before, program)
    variables = [name for p in every for step in p.setup + p.body for name in step.results]
    variables += [name for p in every for name in p.params]
    standalone = Standalone(adapter_of(loaded), {*_OWN_NAMES, *variables})
    for module in loaded.imports:
        standalone.import_for_effect(module)
    expected, lines = _Script(driver, case, divergence, standalone).write()
    lines = [
        *(line for p in finding.ran_before for line in _earlier(driver, p, standalone)),
        *lines,
    ]
    if case.trace.is_large and (torch := sys.modules.get("torch")):
        lines.insert(0, f"{standalone.refer(torch, 'torch')}.set_num_threads({THREADS})")
    lines = in_context(target, standalone, lines)
    label = " (deliberately wrong)" if target.demo else ""
    imports = [line for line in dict.fromkeys(standalone.imports) if line not in CANNOT_RUN]
    head = [
        # A comment on the first two lines could name an encoding, so no user's text goes there.
        "# Found by stridecheck. Exits with status 0 once the result is what eager PyTorch gives.",
        "#",
        comment(f"{divergence.kind} on {loaded.name}{label}: {about}"),
        *CANNOT_RUN,  # to the end, since an error that is the finding is caught
        *checkout_of(standalone, loaded).lines(),
        *sorted(imports, key=lambda line: line.startswith("from")),
    ]
    check = ['print("actual  ", actual)', "sys.exit(0 if actual == expected else 1)"]
    body = [f"expected = {expected}", 'print("expected", expected, flush=True)', "", *lines]
    gap = "\n\n\n" if standalone.definitions else "\n\n"
    script = gap.join(["\n".join(head), *standalone.definitions, "\n".join(body + check)]) + "\n"
    excerpt = Excerpt({*_OWN_NAMES, *variables})
    shown = in_context(target, excerpt, _Script(driver, case, divergence, excerpt).show())
    return script, excerpt.text(shown)


def _earlier(driver: Driver, program: Program, standalone: Standalone) -> list[str]:
    """A program that is run only for what it leaves behind in the process."""
    printer = TargetPrinter(driver, standalone.refer)
    body = [*printer.function(program), *printer.steps(program.setup)]
    if driver.target.compile:
        body.append(f"program = {standalone.call(driver.target.compile, 'compiled', 'program')}")
    body += [line for call in program.calls for line in printer.call(program, call)]
    return [
        "def earlier():",
        *indented(body),
        *_trying(["earlier()"], [("Exception", "pass")]),
        "",
    ]


class _Script:
    def __init__(
        self, driver: Driver, case: Traced, divergence: Divergence, standalone: Standalone
    ) -> None:
        self._driver = driver
        self._case = case
        self._divergence = divergence
        self._is_torch = driver.target.library is sys.modules.get("torch")
        self._refer = standalone.refer
        self._call = standalone.call
        self._printer = TargetPrinter(driver, standalone.refer)
        self._moment = moments_until(divergence, case.trace)[-1]

    def write(self) -> tuple[str, list[str]]:
        """The expected value, and the lines that compute `actual`."""
        before, last = self._compiled() if self._driver.target.compile else self._op_by_op()
        kind, aspect, expected, actual = self._divergence[:4]
        if aspect == "error":
            wanted, handlers = self._handlers()
            return wanted, [*before, *_trying([*last, 'actual = "no error"'], handlers)]
        if aspect == "results" and kind == "shape":
            assert self._moment.step is not None
            count = f"len({self._printer.expression(self._moment.step)})"
            return repr(expected), [*before, *_describing_errors([f"actual = {count}"])]
        if self._moment.error:
            last = _trying(last, [("Exception", "pass  # eager PyTorch raises here too")])
        if aspect == "process":
            return '"runs to the end"', self._survives([*before, *last])
        expected, look = self._observation()
        if isinstance(actual, str) and aspect not in ("dtype", "results"):  # looking raised
            look = _describing_errors(look)
        return self._printer.value(expected), [*before, *last, *look]

    def show(self) -> list[str]:
        """The lines with no check: the last one raises, or prints what is wrong."""
        before, last = self._compiled() if self._driver.target.compile else self._op_by_op()
        if not self._divergence.names:
            return [*before, *last]
        if self._moment.error:
            last = _trying(last, [("Exception", "pass  # eager PyTorch raises here too")])
        look = self._observation()[1][0].removeprefix("actual = ").partition("  # ")[0]
        return [*before, *last, f"print({look})"]

    def _op_by_op(self) -> tuple[list[str], list[str]]:
        """The lines before the step that diverges, and that step's."""
        program, trace = self._case
        call = self._divergence.call
        stages = [trace.setup, *trace.calls[: call + 1]]
        stages[-1] = stages[-1][: self._divergence.at]
        # The script has one scope, so the body must not overwrite what a later call is given.
        inner = {*program.params, *(name for step in program.body for name in step.results)}
        apart = {name: f"{name}_" for name in inner if call > 0}
        lines = self._replayed(stages[0], lambda name: apart.get(name, name))
        for names, moments in zip(program.calls, stages[1:] if call != SETUP else ()):
            given = tuple(apart.get(name, name) for name in names)
            if given != program.params:
                lines.append(f"{', '.join(program.params)} = {', '.join(given)}")
            lines += self._replayed(moments)
        step = self._moment.step
        return lines, [self._printer.statement(step)] if step else []

    def _replayed(self, moments: list[Moment], rename: Callable[[str], str] = str) -> list[str]:
        """A library with no strides may be lazy, and then it matters which tensors were read."""
        lazy = self._divergence.aspect == "values" and not self._driver.observers["strides"]
        lines = []
        for moment in moments:
            if step := moment.step:
                lines += self._printer.steps([step.renamed(rename)])
                made = [name for name in moment.tensors if name in step.results]
                lines += [self._read(rename(name)) for name in made if lazy and not moment.error]
        return lines

    def _read(self, x: str) -> str:
        look = self._driver.observers["values"]
        return f"{x}.tolist()" if look is observers.values else self._call(look, "values", x)

    def _compiled(self) -> tuple[list[str], list[str]]:
        program = self._case.program
        calls = [self._printer.call(program, call, "function") for call in program.calls]
        setup = self._printer.steps(program.setup)
        runs = [*calls, setup] * self._divergence.run  # each later run gets fresh inputs
        *earlier, last = runs + calls[: self._divergence.call + 1]
        function = self._call(self._driver.target.compile, "compiled", "program")
        before = [*self._printer.function(program), "", *setup]
        result = "result = " * bool(program.returns)
        lines = [line for lines in earlier for line in lines]
        return before, [f"function = {function}", *lines, result + last[0], *last[1:]]

    def _variable(self, name: str) -> str:
        """A function's only result is not in a tuple."""
        return "result" if name == "result[0]" and len(self._case.program.returns) == 1 else name

    def _survives(self, lines: list[str]) -> list[str]:
        handler = self._refer(faulthandler, "faulthandler")
        watch = f"{handler}.enable()"
        if self._divergence.kind == "hang":
            watch = f"{handler}.dump_traceback_later({self._driver.timeout}, exit=True)"
        names = map(self._variable, self._moment.tensors)
        looks = [", ".join(self._looks(name)) for name in dict.fromkeys(names)]
        return [watch, *lines, *filter(None, looks), 'actual = "runs to the end"']

    def _looks(self, x: str) -> Iterator[str]:
        """It may be looking that kills. Torch's own layouts are safe to look at."""
        for aspect, look in self._driver.observers.items():
            if look and aspect == "values":
                yield self._read(x)
            elif look and (not self._is_torch or aspect in self._driver.target.observers):
                yield self._call(look, aspect, x)

    def _handlers(self) -> tuple[str, list[tuple[str, str]]]:
        """The outcome expected of a step that one side refuses, and the `except` clauses."""
        kind, _, expected, actual = self._divergence[:4]
        other = [("Exception as error", f"actual = {_DESCRIBED}")]
        if not expected:
            return '"no error"', other
        why = comment(expected[:200])
        if kind == "raises":
            return f'"an error"  {why}', [("Exception", 'actual = "an error"')]
        wanted, got = expected.partition(":")[0], actual.partition(":")[0]
        clauses = []
        # An error may be of both classes, so they are tried in the order that the check used.
        for own, meant in [*self._driver.target.errors.items(), *zip(TORCH_ERRORS, TORCH_ERRORS)]:
            unrelated = self._is_torch and own is meant is not NotImplementedError
            if meant.__name__ == got and not unrelated:
                clauses.append((f"{self._refer(own, 'Error')} as error", f"actual = {_DESCRIBED}"))
            elif meant.__name__ == wanted:
                clauses.append((self._refer(own, "Error"), f'actual = "{wanted}"'))
        while clauses and clauses[-1][1] == other[0][1]:
            clauses.pop()
        return f'"{wanted}"  {why}', clauses + other

    def _observation(self) -> tuple[Any, list[str]]:
        driver = self._driver
        _, aspect, expected, _, names = self._divergence[:5]
        shown = self._moment.seen[names[0]]
        x, *others = map(self._variable, names)
        if aspect == "results":
            return expected, [f"actual = {x}"]
        if aspect in ("values", "memory"):
            return self._elements(x, shown.shape)
        if aspect == "write":
            read = self._refer(driver.observers["values"], "values")
            parts = [x, *others, str(len(shown.shape)), read, self._refer(driver.write, "write")]
            return expected, [f"actual = {self._call(observers.write_shows, 'probe', *parts)}"]
        look = driver.observers[aspect]
        if look is observers.storage and self._is_torch:
            return expected, [f"actual = {x}.untyped_storage() is {others[0]}.untyped_storage()"]
        seen = self._call(look, aspect, x)
        size = DTYPES[shown.dtype].itemsize
        if aspect == "storage":
            seen = f"({seen}) == ({self._call(look, aspect, others[0])})  # one storage?"
        elif aspect == "strides" and driver.target.strides_in_bytes:
            seen = f"tuple(stride // {size} for stride in {seen})"
        elif aspect == "offset" and driver.target.strides_in_bytes:
            seen = f"({seen}) // {size}"
        elif isinstance(expected, tuple) and aspect in driver.target.observers:
            seen = f"tuple({seen})"
        return expected, [f"actual = {seen}"]

    def _elements(self, x: str, shape: tuple[int, ...]) -> tuple[Any, list[str]]:
        _, aspect, expected, actual = self._divergence[:4]
        look, count = self._driver.observers[aspect], len(expected)
        if part := count > LARGE:
            start = first_difference(expected, actual)
            expected = expected[start : start + _PART]
        rounded = any(type(value) is Near or value != value for value in expected)
        if look is observers.values and expected and None not in expected and not (rounded or part):
            return _nested(expected, shape), [f"actual = {x}.tolist()"]
        if look is observers.memory:
            seen = f"{x}.as_strided(({count},), (1,), 0).tolist()  # its whole storage"
        else:
            seen = self._call(look, aspect, x)
            seen = f"({seen})[:{count}]" if aspect == "memory" else seen
        lines = [f"actual = {seen}"]
        if part:
            lines.append(
                f"actual = actual[{start}:{start + _PART}]  # from the first that differed"
            )
        if None in expected:
            mask = "[None if e is None else a for e, a in zip(expected, actual)]"
            lines.append(f"actual = {mask}  # None is not specified")
        if rounded:
            slack = [float(f"{e.slack:.2g}") if type(e) is Near else 0 for e in expected]
            close = "e == a or (e != e and a != a) or abs(e - a) <= most"
            lines += [
                f"rounding = {slack}  # how far each may honestly be off",
                f"actual = [e if {close} else a for e, a, most in zip(expected, actual, rounding)]",
            ]
        return [e.value if type(e) is Near else e for e in expected], lines


def _nested(flat: list[Any], shape: tuple[int, ...]) -> Any:
    if not shape:
        return flat[0]
    step = prod(shape[1:])
    return [_nested(flat[at : at + step], shape[1:]) for at in range(0, len(flat), step)]


def _trying(lines: list[str], handlers: list[tuple[str, str]]) -> list[str]:
    clauses = [line for what, how in handlers for line in (f"except {what}:", INDENT + how)]
    return ["try:", *indented(lines), *clauses]


def _describing_errors(lines: list[str]) -> list[str]:
    return _trying(lines, [("Exception as error", f"actual = {_DESCRIBED}")])
