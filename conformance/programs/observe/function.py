"""A program as a Python function, for a target that compiles one."""

from traceback import walk_tb
from typing import Any

from stridecheck.conformance.programs.observe.driver import Driver
from stridecheck.conformance.programs.observe.printer import TargetPrinter
from stridecheck.conformance.targets.target import Function
from stridecheck.conformance.targets.unsupported import PROGRAM_FILE
from stridecheck.reference_impl.program import Program


def join(programs: list[Program]) -> Program:
    """One function that does the work of all, on all their inputs."""
    apart = [program.renamed(f"{{}}_{at}".format) for at, program in enumerate(programs)]
    return Program(
        params=tuple(name for program in apart for name in program.params),
        body=tuple(step for program in apart for step in program.body),
        returns=tuple(name for program in apart for name in program.returns),
    )


def define(driver: Driver, program: Program) -> Function:
    """Compilers read bytecode, so the program is printed from its data and defined."""
    namespace: dict[str, Any] = {}

    def refer(value: Any, name: str) -> str:
        namespace[f"the_{name}"] = value
        return f"the_{name}"

    source = "\n".join(TargetPrinter(driver, refer).function(program))
    exec(compile(source, PROGRAM_FILE, "exec"), namespace)
    function: Function = namespace["program"]
    function.__module__ = "program"  # the JIT wants one
    return function


def ran_eagerly(error: Exception) -> bool:
    return any(
        frame.f_code.co_filename == PROGRAM_FILE for frame, _ in walk_tb(error.__traceback__)
    )
