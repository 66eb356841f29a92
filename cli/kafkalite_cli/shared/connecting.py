"""From --bootstrap-server and the settings files to a running client."""

import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from kafkalite import client
from kafkalite_cli.shared import client_keys, entries
from kafkalite_cli.shared.entries import Entry
from kafkalite_cli.shared.flags import F, Number

T = TypeVar("T")

FILE = click.Path(dir_okay=False, path_type=Path)

_FLAG_SETTINGS, _CONFIG_FILE = "kafkalite.settings", "kafkalite.config"  # keys in `Context.meta`
_BOOTSTRAP = "bootstrap.servers"
_VARIABLE = "KL_BOOTSTRAP_SERVER"
_DEFAULT = "localhost:9092"


def setting_option(key: str, *names: str, means: str = "", **attributes: Any) -> Callable[[F], F]:
    """A flag that stands for a client setting. One that takes no value sets it to `means`."""

    def note(ctx: click.Context, param: click.Parameter, value: object) -> None:
        if value is not None and value is not False:
            ctx.meta.setdefault(_FLAG_SETTINGS, {})[key] = Entry(key, means or str(value), names[0])

    return click.option(*names, expose_value=False, callback=note, **attributes)


def bootstrap_option(*older_names: str) -> Callable[[F], F]:
    return setting_option(
        _BOOTSTRAP,
        *("--bootstrap-server", *older_names),
        metavar="HOST:PORT",
        help=f"One broker, or several with commas between. Default: ${_VARIABLE}, or {_DEFAULT}.",
    )


def timeout_option(help: str) -> Callable[[F], F]:
    return setting_option("default.api.timeout.ms", "--timeout", type=Number(1), help=help)


def config_option(*other_names: str) -> Callable[[F], F]:
    """Kafka calls it otherwise in a few tools. Here one set of flags serves every command."""
    return click.option(
        *(*other_names, "--command-config", "config_file"),
        type=FILE,
        expose_value=False,
        callback=lambda ctx, param, path: ctx.meta.update({_CONFIG_FILE: path}),
        help="Client settings, as Java's keys.",
    )


def default_address() -> Entry:
    return Entry(_BOOTSTRAP, os.environ.get(_VARIABLE) or _DEFAULT, f"${_VARIABLE}")


def config_file() -> Path | None:
    path: Path | None = click.get_current_context().meta[_CONFIG_FILE]
    return path


def file_settings() -> dict[str, Entry]:
    """Those in the file of `config_option`. If it has no address, the environment's is used."""
    in_file = entries.from_file(config_file())
    return {_BOOTSTRAP: default_address()} | in_file


def flag_settings() -> dict[str, Entry]:
    """Those of each `setting_option` that was given. They win over all others."""
    return dict(click.get_current_context().meta.get(_FLAG_SETTINGS, {}))


def arguments(keys: client_keys.Keys) -> dict[str, Any]:
    return client_keys.client_arguments(file_settings() | flag_settings(), keys)


def with_admin(work: Callable[["client.Admin"], Awaitable[T]]) -> T:
    import trio

    from kafkalite_cli.shared import client_warnings

    async def run(given: dict[str, Any]) -> T:
        async with client.Admin(**given) as admin:
            return await work(admin)

    with client_warnings.hidden():
        return trio.run(run, arguments(client_keys.ADMIN))
