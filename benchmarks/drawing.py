"""The programs that Hypothesis draws for the suite, beside those of the seeded search.

python -m benchmarks.drawing
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from stridecheck.conformance.programs.modes.op_by_op import OpByOp
from stridecheck.conformance.programs.search.sources import AT_FIRST, Seeded
from stridecheck.conformance.suite.drawing import drawn
from stridecheck.reference_impl.layout.classes import classify
from stridecheck.reference_impl.program import Program
from stridecheck.strategies.arguments import UNMODELLED
from stridecheck.strategies.selection import choose_vocabulary

VOCABULARY = choose_vocabulary(skip_ops=UNMODELLED)
TESTS, EACH = 25, 80  # as many as the suite's tests of sequences draw


def coverage(programs: Sequence[Program]) -> Counter[tuple[str, str]]:
    """Steps, by op and by the class of the first operand's layout."""
    moments = (m for program in programs for m in OpByOp().prepare(program).trace.calls[0])
    return Counter(
        (m.step.op, name)
        for m in moments
        if m.step
        for name in (classify(m.operands[0].layout) if m.operands else ["none"])
    )


def seeded(seed: int, count: int = AT_FIRST) -> list[Program]:
    return [case.program for case in Seeded(seed, VOCABULARY).cases(range(count), OpByOp())]


def from_hypothesis(seed: int, tests: int = TESTS) -> list[Program]:
    parts = (drawn(OpByOp(), VOCABULARY, False, EACH, seed, f"part {n}") for n in range(tests))
    return [program for part in parts for program in part]


def distance(one: Counter[tuple[str, str]], other: Counter[tuple[str, str]], part: int) -> float:
    """The share of the steps that would have to move for two spreads to be the same."""
    shares: Counter[str] = Counter()
    for counts, sign in ((one, 1), (other, -1)):
        for key, count in counts.items():
            shares[key[part]] += sign * count / counts.total()  # type: ignore[assignment]
    return sum(map(abs, shares.values())) / 2


def main() -> None:
    alone = [
        program
        for op in VOCABULARY.ops
        for program in drawn(OpByOp(), replace(VOCABULARY, ops=(op,)), False, 20, 1, op)
    ]
    print(f"tests of one op: {len(alone):,} programs, {len({*map(repr, alone)}):,} distinct")
    yardstick = coverage(seeded(0))
    for name, programs in (("Hypothesis", from_hypothesis(1)), ("seeded", seeded(1))):
        counts = coverage(programs)
        of_ops, of_layouts = (distance(counts, yardstick, part) for part in (0, 1))
        print(
            f"{name}: {len(programs):,} programs, {len({*map(repr, programs)}):,} distinct, "
            f"{sum(len(p.body) for p in programs):,} steps, {len({op for op, _ in counts})} ops, "
            f"{len(counts)} pairs of op and layout; distance from another seeded search "
            f"{of_ops:.1%} in ops, {of_layouts:.1%} in layouts"
        )


if __name__ == "__main__":
    main()
