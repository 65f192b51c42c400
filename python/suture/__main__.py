"""Runs the `suture` command as `python -m suture`."""

import sys

from ._cli.main import main

if __name__ == "__main__":
    sys.exit(main())
