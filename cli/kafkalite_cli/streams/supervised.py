"""The process of a worker that the supervisor has started."""

import contextlib
import io
import os
import pickle
import sys

import click

from kafkalite_cli.shared.command import command
from kafkalite_cli.streams.worker import work


@command(example="python -m kafkalite_cli.streams.supervised 3")
@click.argument("report_fd", type=int)
def main(report_fd: int) -> None:
    """Read a Launch from stdin, and run it until that is closed."""
    os.set_inheritable(report_fd, False)
    launch = pickle.load(sys.stdin.buffer)
    try:
        with contextlib.redirect_stderr(io.StringIO()):  # The supervisor has given the warnings.
            options = launch.options()
        work(launch, options)
    except BaseException:
        # All workers may fail alike, so the supervisor chooses the error that is shown.
        sys.stderr = os.fdopen(report_fd, "w", errors="backslashreplace")
        raise


if __name__ == "__main__":
    main()
