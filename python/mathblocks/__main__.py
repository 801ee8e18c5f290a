"""The `mathblocks` command, whose code is in the native module."""

import signal
import sys

from . import _native


def main() -> int:
    # The command handles Ctrl-C itself. Python's handler would only note it for later.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(["mathblocks", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
