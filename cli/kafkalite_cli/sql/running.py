"""Chooses between a server and an engine of the shell's own, and gives the shell its input."""

import contextlib
import logging
import os
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

import click
import trio

from kafkalite import __version__
from kafkalite.net.urls import Login
from kafkalite.records.escapes import visible
from kafkalite.sql._remote.server import USUAL_URL, SqlServer
from kafkalite.system.extras import require_extra
from kafkalite.web.errors import HttpError
from kafkalite_cli.shared import client_keys, connect_option, connecting, schemas
from kafkalite_cli.shared.command import warn
from kafkalite_cli.sql.shell import Exit, Failure, Shell
from kafkalite_cli.sql.source import Source

Connect = Callable[[], SqlServer]

_BOOTSTRAP = "bootstrap.servers"


def usual_server(is_needed: bool) -> str:
    """Its address, or "" if the environment names a cluster or no server is there."""
    if is_needed:
        return USUAL_URL
    if not os.environ.get("KL_BOOTSTRAP_SERVER"):
        url = urlsplit(USUAL_URL)
        with contextlib.suppress(OSError), socket.create_connection((url.hostname, url.port), 1):
            return USUAL_URL
    return ""


@contextlib.contextmanager
def remote(url: str, login: Login | None, tls: Mapping[str, str]) -> Iterator[tuple[Connect, str]]:
    """Yields a way to call the server, and a sentence that says where statements run."""
    from kafkalite.net.tls_contexts import Tls

    if url.lower().endswith((".sql", ".ksql")):
        raise click.UsageError(f"{url} is no server's URL. To run a file, put -f before it.")
    connect = partial(SqlServer, url, login, Tls(tls).context() if tls else None)
    try:
        address = connect().url
    except ValueError as error:
        raise click.UsageError(f"The server's URL is wrong: {error}.") from None
    try:
        _ask(connect, SqlServer.info)
    except HttpError as error:
        if error.status != HTTPStatus.SERVICE_UNAVAILABLE:
            raise
        hint = "To run without a server, give a broker's address as --bootstrap-server."
        raise click.ClickException(f"{error} {hint}") from None
    yield connect, f"Statements run on the server at {address}."


@contextlib.contextmanager
def own_engine(service_id: str, connect_url: str) -> Iterator[tuple[Connect, str]]:
    require_extra("sql", "SQL without a server")
    from kafkalite.sql.server import embedded

    given = connecting.arguments({_BOOTSTRAP: client_keys.ADMIN[_BOOTSTRAP]})
    address, registry = given["bootstrap"], schemas.open_registry({}, is_needed=True)
    worker = connect_option.from_option(connect_url)
    with (
        _showing_warnings(),
        embedded(
            address,
            security=given.get("security"),
            registry=registry,
            service_id=service_id,
            connect=worker,
        ) as server,
    ):
        connect = partial(SqlServer, server.url, server.login)
        yield connect, f"Statements run in this shell, on the cluster at {address}."
        (listing,) = _ask(connect, lambda server: server.execute("SHOW QUERIES;", {}))
    queries = (each for each in listing["queries"] if each["queryType"] == "PERSISTENT")
    if running := [query["id"] for query in queries if query["state"] == "RUNNING"]:
        warn(
            f"These queries now wait for the next kl-sql: {visible(', '.join(running))}. To keep "
            f"them running, start: kl-sql-server --override ksql.service.id={service_id}"
        )


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(visible(self.format(record)))  # It may quote a record.


@contextlib.contextmanager
def _showing_warnings() -> Iterator[None]:
    """Without them, a query that can read none of its records would just seem idle."""
    logger, handler = logging.getLogger("kafkalite"), _Warnings(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def _ask(connect: Connect, question: Callable[[SqlServer], Any]) -> Any:
    async def ask() -> Any:
        async with contextlib.aclosing(connect()) as server:
            return await question(server)

    return trio.run(ask)


def run(shell: Shell, sources: Sequence[Source], where: str) -> None:
    """Without sources, a person types at the terminal."""
    try:
        if sources:
            for source in sources:
                if source.is_empty():
                    warn(f"{source.name or 'The input'} has no statement.")
                shell.run(source)
        else:
            require_extra("sql", "The prompt")
            from kafkalite_cli.sql.prompt import converse

            click.echo(
                f"kafkalite {__version__}. {where}\nType HELP for help, and EXIT to leave.\n"
            )
            converse(shell)
    except Exit:
        pass
    except Failure as failure:
        click.echo(f"Error: {failure}", err=True)
        raise click.exceptions.Exit(1) from None
    finally:
        shell.stop_spooling()
