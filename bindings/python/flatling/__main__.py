"""The `flatling` command."""

import signal
import sys

from ._native import run_command


def main() -> None:
    # Python's own handler would wait for the command to end.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(0 if run_command(["flatling", *sys.argv[1:]]) else 1)


if __name__ == "__main__":
    main()
