"""`stridecheck ops`"""

import argparse
from collections import Counter
from collections.abc import Collection
from textwrap import fill

from stridecheck.reference_impl.registry import FAMILY, OPS, Family, family_of
from stridecheck.strategies.arguments import UNMODELLED


def configure(parser: argparse.ArgumentParser) -> None:
    """There are no options."""


def execute(args: argparse.Namespace) -> int:
    # It imports torch, which --help need not wait for.
    from stridecheck.conformance.programs.oracles.aten_coverage import aliasing_ops

    print(
        f"The reference's {len(OPS)} ops and their families, as --ops and --skip-ops name them:\n"
    )
    _print_by_family(OPS)
    print(f"\n{len(UNMODELLED)} more have no rule, and are searched on every target but eager:\n")
    _print_by_family(UNMODELLED)
    rows = aliasing_ops()
    print("\nThe installed torch's ops that return an alias, or change a layout in place:\n")
    width = max(len(row.aten) for row in rows)
    for row in rows:
        status = "NEW" if row.status == "new" else row.status
        print(f"  {row.aten:{width}}  {row.effect:12}  {status:12}  {row.detail}")
    counts = Counter(row.status for row in rows)
    print(
        "\n"
        + ", ".join(f"{counts[status]} {status}" for status in ("modelled", "not modelled", "new"))
    )
    return 0


def _print_by_family(ops: Collection[str]) -> None:
    for family in Family:
        if names := ", ".join(op for op in ops if family_of(op) is family):
            label = f"  {FAMILY + family:17}"
            print(fill(names, 100, initial_indent=label, subsequent_indent=" " * len(label)))
