"""How long a search over all ops takes to find each planted fault, beside two controls.

    python -m benchmarks.power [--seeds 10] [--seconds 20 | --counted] [--only tuned]

docs/benchmarks.md gives the method.
"""

import argparse
import sys
import traceback
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from math import inf
from statistics import median
from time import process_time
from typing import NamedTuple

from benchmarks.controls import uniform
from benchmarks.faults.planting import Fault, all_faults, held_out
from benchmarks.in_process import driver
from stridecheck.conformance.harness.findings import Failure, Finding
from stridecheck.conformance.harness.reduction import Goal
from stridecheck.conformance.harness.settings.schema import Settings
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.harness.workers import jobs
from stridecheck.conformance.harness.workers.pool import Pool
from stridecheck.conformance.programs.modes.op_by_op import OpByOp
from stridecheck.conformance.programs.search.schedule import SHARES, Work
from stridecheck.conformance.programs.search.seeded import DEFAULT_EXAMPLES
from stridecheck.conformance.programs.search.sources import Seeded
from stridecheck.conformance.programs.spec import TargetSpec
from stridecheck.reference_impl.program.trace import Traced

_USUAL = SHARES[Work.USUAL] / (SHARES[Work.USUAL] + SHARES[Work.FAR])
_SHORT = 3  # steps
_PATIENCE = {"hang": 0.5, "crash": None}  # seconds; a planted hang never ends


class Probe:
    """One fault as a target: in this process, or in a worker if it would end this one."""

    def __init__(self, fault: Fault, stack: ExitStack) -> None:
        self.fault = fault
        self._driver = driver(fault.name)
        self._pool = None
        if fault.kind in _PATIENCE:
            self._pool = stack.enter_context(
                closing(Pool(TargetSpec(fault.name, Settings(timeout=_PATIENCE[fault.kind]))))
            )

    def failure(self, case: Traced) -> Failure | None:
        if self._pool:
            _, finding = self._pool.examine(case.program)
            return finding and finding.failure
        [divergence] = self._driver.check([case], Tally())
        return divergence and Failure(case.program, divergence)

    def reduced_steps(self, failure: Failure) -> float:
        """Infinite if the reducer breaks, which is shown, but does not cost the other figures."""
        try:
            if self._pool:
                finding = self._pool.reduce(failure, Goal())
            else:
                finding = jobs.reduce(self._driver, failure, Goal())
        except Exception:
            traceback.print_exc()
            return inf
        assert isinstance(finding, Finding)
        return len(finding.example.body)


class Hunt(NamedTuple):
    found: dict[Probe, tuple[float, Failure]]  # with the CPU seconds that it took
    counts: Counter[str]


def hunt(cases: Iterable[Traced | None], probes: Sequence[Probe], seconds: float) -> Hunt:
    """The clock is the time to make the programs and to check them on eager. A fault is given
    only those that hold its op, since on any other it is eager."""
    eager, tally = driver("eager"), Tally()
    waiting = defaultdict(list)
    for probe in probes:
        waiting[probe.fault.op].append(probe)
    found, counts = result = Hunt({}, Counter())
    clock, resumed = 0.0, process_time()
    for case in cases:
        usable = case is not None and not eager.check([case], tally)[0]
        clock += process_time() - resumed
        if clock > seconds or len(found) == len(probes):
            break
        counts["programs"] += 1
        if case and usable:
            for op in {step.op for step in case.program.setup + case.program.body}:
                for probe in list(waiting[op]):
                    if failure := probe.failure(case):
                        found[probe] = (clock, failure)
                        waiting[op].remove(probe)
        else:
            counts["unusable"] += 1
        resumed = process_time()
    steps = sum(op.compared for op in tally.by_op().values())
    print(f"  {len(found)} of {len(probes)} in {clock:.1f} s, {steps:,} steps", file=sys.stderr)
    return result


def times(hunts: Sequence[Hunt], probe: Probe) -> list[float]:
    return [h.found[probe][0] if probe in h.found else inf for h in hunts]


def _seconds(value: float) -> str:
    return "not found" if value == inf else f"{value:.2f} s"


def summary(label: str, hunts: Sequence[Hunt], probes: Sequence[Probe]) -> str:
    each = [times(hunts, probe) for probe in probes]
    every = [time for some in each for time in some]
    return (
        f"{label}: {sum(time < inf for time in every)} of {len(every)} searches succeed; "
        f"{sum(max(some) < inf for some in each)} of {len(probes)} faults on every seed, "
        f"{sum(min(some) < inf for some in each)} on some; "
        f"median {_seconds(median(every))}, worst {_seconds(max(every))}"
    )


def _unusable(hunts: Sequence[Hunt]) -> str:
    counts = sum((h.counts for h in hunts), Counter[str]())
    return f"  {counts['programs']:,} programs, of which {counts['unusable']:,} were unusable"


def measure(
    groups: dict[str, list[Probe]], seeds: int, controls: int, seconds: float | None
) -> None:
    """With no `seconds`, each search is a default run's programs."""
    probes = [probe for group in groups.values() for probe in group]
    vocabulary = driver("eager").vocabulary
    if seconds is None:
        seconds, indexes, far = inf, range(DEFAULT_EXAMPLES), None
    else:  # only the part of a timed run that goes to the usual programs
        seconds, indexes, far = seconds * _USUAL, range(sys.maxsize), False
    streams = [Seeded(seed, vocabulary, far).cases(indexes, OpByOp()) for seed in range(seeds)]
    ours = [hunt(stream, probes, seconds) for stream in streams]
    for label, group in groups.items():
        print(summary(f"stridecheck, {label}", ours, group))
    print(_unusable(ours))
    for label, group in groups.items():
        print(f"\n{label + ' fault':<52}{'median':>10}{'worst':>11}  found  longest reduction")
        short = Counter[bool]()
        for probe in group:
            some = times(ours, probe)
            steps = [probe.reduced_steps(h.found[probe][1]) for h in ours if probe in h.found]
            short.update(count <= max(_SHORT, len(probe.fault.witness.body)) for count in steps)
            print(
                f"{probe.fault.name.partition(':')[2]:<52}{_seconds(median(some)):>10}"
                f"{_seconds(max(some)):>11}{len(steps):>7}{max(steps, default='-'):>19}"
            )
        print(f"  {short[True]} of {short.total()} reduce to {_SHORT} steps or the known minimum")
    if not controls or seconds == inf:
        return

    blind = [hunt(uniform.programs(seed, vocabulary), probes, seconds) for seed in range(controls)]
    print(f"\n{summary('uniform', blind, probes)}\n{_unusable(blind)}", flush=True)

    from benchmarks.controls import opinfo  # late, as it takes seconds

    covered = [probe for probe in probes if opinfo.infos(probe.fault.op)]
    ops = dict.fromkeys(probe.fault.op for probe in covered)
    theirs = hunt(opinfo.programs(ops, vocabulary), covered, inf)
    print(f"\nOpInfo: {len(theirs.found)} of the {len(covered)} faults whose op has an OpInfo")
    print(_unusable([theirs]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=20, help="CPU seconds for each search")
    parser.add_argument("--counted", action="store_true", help="a default run, and no controls")
    parser.add_argument("--control-seeds", type=int, default=3, help="0 leaves out the controls")
    parser.add_argument("--only", choices=("tuned", "held-out"), help="for tuning, keep to tuned")
    args = parser.parse_args()
    groups = {"tuned": [fault for fault in all_faults() if fault not in held_out()]}
    groups["held-out"] = held_out()
    if args.only:
        groups = {args.only: groups[args.only]}
    with ExitStack() as stack:
        probes = {label: [Probe(f, stack) for f in faults] for label, faults in groups.items()}
        measure(probes, args.seeds, args.control_seeds, None if args.counted else args.seconds)


if __name__ == "__main__":
    main()
