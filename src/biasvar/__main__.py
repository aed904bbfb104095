"""Makes ``python -m biasvar`` the command line."""

import sys

from biasvar.cli import main

if __name__ == "__main__":
    sys.exit(main())
