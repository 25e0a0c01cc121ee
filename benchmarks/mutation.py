"""Mutation testing of the reference's layout rules, judged by the differential suite alone.

    python -m benchmarks.mutation [--programs 10000] [RULE...]

It needs `mutmut` and `os.fork`. docs/benchmarks.md gives the method.
"""

import argparse
import gc
import os
import signal
import tomllib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from types import FunctionType

from benchmarks.in_process import driver
from benchmarks.mutants.calls import Call, affected, calls_made
from benchmarks.mutants.rules import Mutant, mutants, rewrite, rules
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.programs.modes.op_by_op import OpByOp
from stridecheck.conformance.programs.search.sources import Seeded
from stridecheck.conformance.programs.subject import TargetSubject
from stridecheck.reference_impl.program import Program
from stridecheck.reference_impl.program.trace import Traced, record
from stridecheck.strategies.enumeration import SCOPES

EQUIVALENT = Path(__file__).parent / "mutants" / "equivalent.toml"

_MOST_STEPS = 10_000  # for one mutant, after which it has survived
_CPU_SECONDS = 30


def suite(eager: TargetSubject, count: int, every: int) -> list[Program]:
    """Generated programs, then every so many of the default enumeration's."""
    scope = SCOPES["default"]
    enumerated = [program for part in range(scope.parts) for program in scope.programs(part)]
    generated = Seeded(0, eager.vocabulary).cases(range(count), OpByOp())
    return [case.program for case in generated] + (enumerated[::every] if every else [])


def diverges(eager: TargetSubject, program: Program) -> bool:
    return bool(eager.check([Traced(program, record(program))], Tally())[0])


def judge(
    mutant: Mutant,
    function: FunctionType,
    calls: Sequence[Call],
    programs: Sequence[Program],
    eager: TargetSubject,
) -> tuple[str, int]:
    """In a fork. With the number of the last program that it ran."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        verdict, at, steps = "survived", -1, 0
        try:
            signal.signal(signal.SIGVTALRM, signal.default_int_handler)
            signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_SECONDS)
            rewrite(function, mutant.source)
            for at in affected(function, calls):
                if diverges(eager, programs[at]):
                    verdict = "diverged"
                steps += len(programs[at].body)
                if verdict != "survived" or steps > _MOST_STEPS:
                    break
        except KeyboardInterrupt:
            verdict = "timed out"
        except Exception:
            verdict = "broke the reference"
        finally:
            os.write(writer, f"{verdict}:{at}".encode())
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        verdict, _, culprit = pipe.read().partition(":")
    os.waitpid(child, 0)
    return verdict or "crashed", int(culprit or -1)


def equivalents() -> set[tuple[str, str]]:
    listed = tomllib.loads(EQUIVALENT.read_text())
    return {
        (rule, change)
        for reason in listed["reason"]
        for rule, changes in reason["mutants"].items()
        for change in changes
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("only", nargs="*", metavar="RULE", help="such as views or views.expand")
    parser.add_argument("--programs", type=int, default=10_000, help="how many to generate")
    parser.add_argument("--every", type=int, default=13, help="thin the enumeration; 0 drops it")
    args = parser.parse_args()
    gc.disable()
    eager = driver("eager")
    chosen = {name: f for name, f in rules().items() if name.startswith(tuple(args.only) or "")}
    every = [mutant for name, function in chosen.items() for mutant in mutants(name, function)]
    programs = suite(eager, args.programs, args.every)
    calls = calls_made(chosen, programs)
    print(f"{len(every)} mutants of {len(chosen)} functions, against {len(programs):,} programs")
    listed = {key for key in equivalents() if key[0] in chosen}
    counts, unused, killers = Counter[str](), set(listed), set[int]()
    for mutant in every:
        verdict, at = judge(mutant, chosen[mutant.rule], calls[mutant.rule], programs, eager)
        if verdict == "diverged":
            killers.add(at)
        elif verdict == "survived" and mutant[:2] in listed:
            verdict = "equivalent"
            unused.discard(mutant[:2])
        elif verdict == "survived":
            print(f"survived  {mutant.rule}: {mutant.change}", flush=True)
        counts[verdict] += 1
    # Only now, since a fork hangs once torch has started its threads here.
    for at in (at for at in killers if diverges(eager, programs[at])):
        raise SystemExit(f"program {at} diverges without any mutant")
    for rule, change in sorted(unused):
        print(f"listed as equivalent, but killed or gone  {rule}: {change}")
    real = counts.total() - counts["equivalent"]
    killed = real - counts["survived"]
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.most_common()))
    print(f"mutation score: {killed} of {real} non-equivalent mutants, {killed / real:.1%}")


if __name__ == "__main__":
    main()
