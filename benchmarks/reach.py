"""How many seeds' default runs find each fault that needs a size, a rank, a wide value or a call.

    python -m benchmarks.reach [--seeds 10]

docs/benchmarks.md gives the method.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterable

from benchmarks.faults.planting import all_faults
from benchmarks.in_process import driver
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.programs.search.seeded import DEFAULT_EXAMPLES
from stridecheck.conformance.programs.search.sources import Seeded, reach_at
from stridecheck.conformance.programs.subject import TargetSubject
from stridecheck.reference_impl.program.trace import Traced

_COMPILER = "benchmarks.faults.reaching:dynamic_graph_keeps_its_first_result"
_ENOUGH = 5  # failing programs; the margin is of interest only where it is thin


def failing(target: TargetSubject, cases: Iterable[Traced]) -> int:
    count = 0
    for case in cases:
        [found] = target.check([case], Tally())
        count += bool(found and found.kind in ("value", "stride"))
        if count == _ENOUGH:
            break
    return count


def programs(target: TargetSubject, seed: int, indexes: Iterable[int]) -> Iterable[Traced]:
    source = Seeded(seed, target.vocabulary)
    return (case for at in indexes for case in source.cases(range(at, at + 1), target.checker))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seeds", type=int, default=10)
    seeds = range(parser.parse_args().seeds)

    faults = {fault: driver(fault.name) for fault in all_faults(["reaching"])}
    compiler, every = driver(_COMPILER), range(DEFAULT_EXAMPLES)
    counts = defaultdict(list)
    for seed in seeds:
        cases = list(programs(next(iter(faults.values())), seed, every))
        for fault, target in faults.items():
            holding = (c for c in cases if any(step.op == fault.op for step in c.program.body))
            counts[fault.name].append(failing(target, holding))
        thrice = (at for at in every if reach_at(at).calls == 3)
        counts[_COMPILER].append(failing(compiler, programs(compiler, seed, thrice)))
    print(f"{'fault':<48}seeds  failing programs on each, up to {_ENOUGH}")
    for name, some in counts.items():
        print(f"{name.partition(':')[2]:<48}{sum(map(bool, some)):>5}  {some}")


if __name__ == "__main__":
    main()
