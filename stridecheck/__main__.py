"""The command, as `stridecheck` or `python -m stridecheck`."""

import sys

from stridecheck.packages import claim


def main() -> None:
    sys.exit(claim("stridecheck.cli").main())


if __name__ == "__main__":
    main()
