"""Whether the built-in baselines excuse new faults that have the ingredients of listed bugs.

    python -m benchmarks.excusing [--failures 5] [FAULT...]

docs/benchmarks.md gives the method.
"""

import argparse
import tempfile
from contextlib import closing
from itertools import islice
from pathlib import Path

from benchmarks.excusing.faults import FAULTS
from stridecheck.conformance.harness.examples import Block, Listed
from stridecheck.conformance.harness.search import Runner, Search
from stridecheck.conformance.harness.settings.schema import Settings
from stridecheck.conformance.harness.triage.baseline import load_baseline
from stridecheck.conformance.harness.workers.pool import Pool
from stridecheck.conformance.programs.search.sources import Seeded
from stridecheck.conformance.programs.spec import TargetSpec, set_eager_apart

PROGRAMS = 400  # the most that are tried for one fault


def is_planted(finding, clean):
    """Whether the target gives something else without the fault."""
    _, usual = clean.examine(finding.example)
    return not usual or repr(usual.divergence[:5]) != repr(finding.divergence[:5])


def failures(runner, clean):
    checker = runner.pool.profile.checker
    source = Seeded(runner.spec.settings.seed, checker.vocabulary)
    for program, _ in source.cases(range(PROGRAMS), checker):
        _, finding = runner.pool.examine(program)
        if finding and finding.fails and is_planted(finding, clean):
            yield program


def outcome(runner, clean, program):
    """Each is judged alone, so that it cannot merely join an earlier finding."""
    search = Search(runner)
    search.through([Block(Listed((program,)), range(1))])
    failing = [finding for finding in search.ledger.conclusions() if finding.fails]
    if not failing:
        return "excused"
    return "reported" if is_planted(failing[0], clean) else "under another new finding"


def measure(name, most, seed, folder):
    fault = FAULTS[name]
    patch = Path(folder, f"{name}.py")
    patch.write_text(f"from benchmarks.excusing.faults import plant\nplant({name!r})\n")
    settings = Settings(seed=seed, ops=(fault.op, *fault.beside), imports=(str(patch),))
    runner = Runner(TargetSpec(fault.target, settings), load_baseline("builtin"))
    with closing(runner), closing(Pool(TargetSpec(fault.target))) as clean:
        return [outcome(runner, clean, p) for p in islice(failures(runner, clean), most)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("faults", nargs="*", default=list(FAULTS), metavar="FAULT")
    parser.add_argument("--failures", type=int, default=5, help="how many to judge for each fault")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    set_eager_apart([TargetSpec(FAULTS[name].target) for name in args.faults])
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for name in args.faults:
            results.append(found := measure(name, args.failures, args.seed, folder))
            counts = ", ".join(f"{found.count(each)} {each}" for each in sorted(set(found)))
            print(f"{FAULTS[name].target:14}{name:42}{counts or 'never shown'}", flush=True)
    print(f"{sum('reported' in found for found in results)} of {len(results)} faults are reported")
    every = [each for found in results for each in found]
    print(f"{every.count('excused')} of their {len(every)} failing programs were excused")


if __name__ == "__main__":
    main()
