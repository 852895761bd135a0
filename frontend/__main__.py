"""`python -m hymkit` is the command `hymkit`."""

import sys

from hymkit.command import main

if __name__ == "__main__":
    sys.exit(main())
