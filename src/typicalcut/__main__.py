"""`python -m typicalcut` is the `typicalcut` command."""

import sys

from typicalcut.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
