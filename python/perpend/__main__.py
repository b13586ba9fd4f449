"""The `perpend` command."""

import signal
import sys

from perpend._native import run_command


def main() -> int:
    # Python's own handler would wait for the command to finish.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return run_command(["perpend", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
