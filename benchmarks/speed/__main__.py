"""python -m benchmarks.speed [MEASURE]... [--scale FRACTION]"""

import argparse
import logging
import os
import tempfile
import warnings
from importlib import import_module

from stridecheck.conformance.harness.workers.main_loop import environment

# Imported only when asked for, and after the environment is set: torch reads it as it loads.
MEASURES = (
    *("throughput", "compilers", "jobs", "batching", "memory", "replay"),
    *("explain", "following", "functions", "gpu"),
)
_AS_USERS_RUN = ("compilers", "functions", "gpu")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed")
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=", ".join(MEASURES))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the amount of work")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.measures if name not in MEASURES]:
        parser.error(f"no measure is named {unknown[0]!r}; choose from {', '.join(MEASURES)}")
    if not 0.01 <= arguments.scale <= 100:
        parser.error("--scale must be from 0.01 to 100")
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)  # torch logs each step that it refuses while tracing
    with tempfile.TemporaryDirectory() as scratch:
        usual = dict(os.environ)
        for name in arguments.measures or MEASURES:
            os.environ.clear()
            # A past release, or a user's process, must not be lent the settings of today's workers.
            os.environ.update(usual if name in _AS_USERS_RUN else usual | environment(scratch))
            print(name)
            for line in import_module(f"benchmarks.speed.{name}").measure(arguments.scale):
                print(f"  {line}", flush=True)


if __name__ == "__main__":
    main()
