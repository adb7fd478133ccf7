"""`python -m hgail` is the `hgail` command."""

import sys

from hgail.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
