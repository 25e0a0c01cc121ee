"""`stridecheck ops`"""

import argparse
from collections import Counter
from textwrap import fill

from reference_impl.registry import OPS, Family
from strategies.arguments import UNMODELLED


def configure(parser: argparse.ArgumentParser) -> None:
    """There are no options."""


def execute(args: argparse.Namespace) -> int:
    from conformance.oracles.aten_coverage import (
        aliasing_ops,  # imports torch, which --help need not wait for
    )

    print(f"The reference's {len(OPS)} ops, as --ops and --skip-ops name them:\n")
    for family in Family:
        names = ", ".join(op.name for op in OPS.values() if op.family is family)
        print(fill(names, 100, initial_indent=f"  {family:10}", subsequent_indent=" " * 12))
    print(f"\n{len(UNMODELLED)} more have no rule, and are searched on every target but eager:\n")
    print(fill(", ".join(UNMODELLED), 100, initial_indent="  ", subsequent_indent="  "))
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
