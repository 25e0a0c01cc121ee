"""What `--check-layouts` adds to a package's tests, against the last release:
python -m benchmarks.speed.suite FOLDER PACKAGE [PYTEST ARGUMENT]..."""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.speed.command import checkout, timed
from benchmarks.speed.functions import LAST_RELEASE


def main(folder: str, package: str, *arguments: str) -> None:
    pytest = sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *arguments
    plain = min(timed(*pytest, folder=folder).wall for _ in ("cold", "warm"))
    added, rates = [], []
    print(f"{package}: {plain:.0f} s without the flag", flush=True)
    with checkout(LAST_RELEASE) as last:
        for name, tree in ((LAST_RELEASE, last), ("now", "")):
            with tempfile.TemporaryDirectory() as out:
                flags = f"--check-layouts={package}", f"--stridecheck-out={out}"
                wall = timed(*pytest, *flags, tree=tree, folder=folder).wall
                [run] = json.loads(Path(out, "report.json").read_text())["targets"]
            added.append(wall - plain)
            rates.append(run["calls"] / run["seconds"])
            print(
                f"  {name}: {wall:.0f} s, of which {run['seconds']:.0f} are checks; {run['calls']} "
                f"calls, {run['steps']:,} layouts, {len(run['findings'])} findings",
                flush=True,
            )
    print(f"  ratio {added[0] / added[1]:.1f} in added time, {rates[1] / rates[0]:.1f} in calls")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
