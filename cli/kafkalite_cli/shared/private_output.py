"""For a command that is about to print a secret."""

import io
import os
import stat
import sys

import click


def make_output_private() -> None:
    """If standard output goes to a file, keep the machine's other users from reading that."""
    try:
        descriptor = sys.stdout.fileno()
    except io.UnsupportedOperation:
        return
    mode = os.fstat(descriptor).st_mode
    if not (stat.S_ISREG(mode) and mode & 0o077):
        return
    try:
        os.fchmod(descriptor, mode & 0o700)
    except OSError as error:
        raise click.ClickException(
            "The output holds a token, and goes to a file that others can read and that cannot be "
            f"made private: {error.strerror}. Send it to a file of your own."
        ) from None
    click.echo("Note: The output holds a token, so its file has been made private.", err=True)
