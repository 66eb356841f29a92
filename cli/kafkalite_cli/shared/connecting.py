"""From --bootstrap-server and the settings files to a running client."""

import os
import signal
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from kafkalite_cli.shared import client_keys, client_warnings, entries
from kafkalite_cli.shared.entries import Entry
from kafkalite_cli.shared.flags import F

if TYPE_CHECKING:
    from kafkalite.client import Admin

T = TypeVar("T")

FILE = click.Path(dir_okay=False, path_type=Path)

_VARIABLE = "KL_BOOTSTRAP_SERVER"
_DEFAULT = "localhost:9092"


def bootstrap_option(*older_names: str) -> Callable[[F], F]:
    return click.option(
        "--bootstrap-server",
        *older_names,
        "bootstrap",
        metavar="HOST:PORT",
        help=f"One broker, or several with commas between. Default: ${_VARIABLE}, or {_DEFAULT}.",
    )


def config_option(*other_names: str) -> Callable[[F], F]:
    """Kafka calls it otherwise in a few tools. Here one set of flags serves every command."""
    names = *other_names, "--command-config"
    return click.option(*names, "config_file", type=FILE, help="Client settings, as Java's keys.")


def client_arguments(
    bootstrap: str | None, settings: Mapping[str, Entry], keys: client_keys.Keys
) -> dict[str, Any]:
    """The address is the flag's, else the settings', else the environment's."""
    key = "bootstrap.servers"
    fallback = Entry(key, os.environ.get(_VARIABLE) or _DEFAULT, f"${_VARIABLE}")
    flag = entries.from_shorthands({"--bootstrap-server": (key, bootstrap)})
    return client_keys.client_arguments({key: fallback, **settings, **flag}, keys)


def with_admin(
    bootstrap: str | None,
    config_file: Path | None,
    work: Callable[["Admin"], Awaitable[T]],
    *,
    timeout_ms: int | None = None,
) -> T:
    import trio

    from kafkalite.client import Admin

    settings = entries.from_file(config_file)
    settings |= entries.from_shorthands({"--timeout": ("default.api.timeout.ms", timeout_ms)})
    arguments = client_arguments(bootstrap, settings, client_keys.ADMIN)

    async def run() -> T:
        async with Admin(**arguments) as admin:
            return await work(admin)

    return trio.run(run)


def run_until_signalled(work: Callable[[], Awaitable[None]]) -> None:
    """Ctrl-C, `kill` and a closed terminal all cancel the work, so that it can clean up."""
    import trio

    endings = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]
    endings = [ending for ending in endings if signal.getsignal(ending) != signal.SIG_IGN]
    received: list[int] = []

    async def run() -> None:
        async def watch() -> None:
            received.append(await anext(signals))
            nursery.cancel_scope.cancel()

        with trio.open_signal_receiver(*endings) as signals:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(watch)
                await work()
                nursery.cancel_scope.cancel()

    with client_warnings.shown():
        trio.run(run)
    if received:
        raise click.exceptions.Exit(128 + received[0])
