"""Programs and steps a second on two compilers, against the first release. This needs git."""

from collections.abc import Iterator

from benchmarks.speed.command import checkout, run

FIRST_RELEASE = "951bd40"


def measure(scale: float) -> Iterator[str]:
    with checkout(FIRST_RELEASE) as first:
        for target in ("aot_eager", "inductor"):
            rates = []
            for name, tree in ((FIRST_RELEASE, first), ("now", "")):
                options = f"--target={target}", f"--time={90 * scale}", "--baseline=builtin"
                record, cost = run(*options, tree=tree)
                # Only later releases write this key. An installed copy must not answer for both.
                assert ("compared_programs" in record) != bool(tree)
                rates.append([record[count] / cost.wall for count in ("programs", "steps")])
                yield (
                    f"{target}, {name}: {record['programs']:,} programs and {record['steps']:,} "
                    f"steps in {cost.wall:.0f} s; {record['unreduced']} failures not reduced"
                )
            programs, steps = (now / then if then else float("inf") for then, now in zip(*rates))
            yield f"  ratio {programs:.1f} in programs, {steps:.1f} in steps"
