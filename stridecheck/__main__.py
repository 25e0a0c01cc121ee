"""`python -m stridecheck`"""

import sys

from stridecheck.cli import main

if __name__ == "__main__":
    sys.exit(main())
