"""How long a search takes to meet each pinned PyTorch bug again, with the corpus off.

    python -m benchmarks.rediscovery [--time SECONDS] [--jobs N] [--seed N] [--out DIR] [TARGET...]

A pinned case is reduced as any failing program is. It counts as rediscovered when the search has a
finding under which it would count that case.
"""

import argparse
import re
from contextlib import closing
from pathlib import Path

from stridecheck import conformance
from stridecheck.conformance.harness.examples import Block, Listed
from stridecheck.conformance.harness.search import Runner, Search
from stridecheck.conformance.harness.session import Session
from stridecheck.conformance.harness.settings.schema import CORES, Settings
from stridecheck.conformance.harness.triage.baseline import Baseline
from stridecheck.conformance.programs.spec import TargetSpec, set_eager_apart
from stridecheck.reference_impl.program.load import load_case
from stridecheck.reports import output

CORPUS = Path(conformance.__file__).parent / "corpus" / "pytorch"


def pinned_by_target():
    cases = {}
    for path in sorted(CORPUS.glob("*.py")):
        cases.setdefault(re.search(r"target: (\w+)", path.read_text())[1], []).append(path)
    return cases


def reduced_cause(runner, path):
    search = Search(runner)
    search.through([Block(Listed(load_case(path).programs), range(1))])
    return next((finding.cause for finding in search.ledger.findings()), None)


def measure(spec, paths, out):
    target, first_seen = spec.name, {}

    def watch(search):
        for finding in search.ledger.findings():
            first_seen.setdefault(finding.cause, search.so_far().seconds)

    report = Session([spec], Baseline()).run(watch=watch)
    output.write(report, out / target)
    print(f"{target}: {report.targets[0].programs:,} programs", flush=True)
    with closing(Runner(spec, Baseline())) as runner:
        for path in paths:
            cause = reduced_cause(runner, path)
            times = [at for seen, at in first_seen.items() if cause and seen.covers(cause)]
            seconds = min(times, default=None)
            outcome = "not found" if cause else "does not diverge"
            print(
                f"  {path.stem}: {outcome if seconds is None else f'{seconds:.0f} s'}", flush=True
            )
            yield seconds is not None


def main():
    pinned = pinned_by_target()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=list(pinned))
    parser.add_argument("--time", type=float, default=600)
    parser.add_argument("--jobs", type=int, default=CORES)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("build/rediscovery"))
    args = parser.parse_args()
    settings = Settings(time=args.time, jobs=args.jobs, seed=args.seed)
    specs = [TargetSpec(name, settings) for name in args.targets]
    set_eager_apart(specs)
    found = [met for spec in specs for met in measure(spec, pinned[spec.name], args.out)]
    print(f"{sum(found)} of {len(found)} rediscovered within {args.time:g} s for each target")


if __name__ == "__main__":
    main()
