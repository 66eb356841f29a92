"""The Connect worker that a command is told of."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import click

from kafkalite_cli.shared import flags
from kafkalite_cli.shared.flags import F

if TYPE_CHECKING:
    from kafkalite.connect._remote.worker import ConnectWorker
    from kafkalite.net.urls import Login

VARIABLE = "KL_CONNECT_URL"
USUAL_URL = "http://localhost:8083"
FLAG = "--connect-url"


def url_option(help: str, *other_names: str) -> Callable[[F], F]:
    return click.option(
        *other_names, FLAG, "connect_url", envvar=VARIABLE, metavar="URL", help=help
    )


def open_worker(
    url: str, login: "Login | None" = None, tls: Mapping[str, str] | None = None
) -> "ConnectWorker":
    """`tls` has ssl.* settings."""
    from kafkalite.connect._remote.worker import ConnectWorker

    context = None
    if tls:
        from kafkalite.net.tls_contexts import Tls

        context = Tls(tls).context()
    try:
        return ConnectWorker(url, login, context)
    except ValueError as error:  # The value is not shown, since it may hold a password.
        raise click.UsageError(f"The Connect worker's address is wrong: {error}.") from None


def from_option(url: str, tls: Mapping[str, str] | None = None) -> "ConnectWorker":
    worker = open_worker(url, tls=tls)
    if worker.has_login and flags.given(FLAG):
        raise click.UsageError(f"Every user can see a command line. Put a login in {VARIABLE}.")
    return worker
