"""kl-connect. `managing` asks a worker, `showing` prints its answers, and `trying` needs none."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from kafkalite_cli.shared import connect_option, connecting, entries, flags
from kafkalite_cli.shared.command import group
from kafkalite_cli.shared.connect_option import USUAL_URL, VARIABLE
from kafkalite_cli.shared.flags import F

if TYPE_CHECKING:
    from kafkalite.connect._remote.worker import ConnectWorker

T = TypeVar("T")

_URL_HELP = f"Any worker. Default: ${VARIABLE}, which may hold NAME:PASSWORD@, or {USUAL_URL}."

_names = click.argument("names", metavar="NAME...", nargs=-1, required=True)
_files = click.argument("files", metavar="FILE...", nargs=-1, required=True)
_overrides = flags.pairs("--override", "overrides", "Replace or add a setting. May be repeated.")
_worker_config = click.option(
    "--worker-config",
    type=connecting.FILE,
    help="A worker's properties, for its converters and config providers.",
)


def _remote(help: str = _URL_HELP) -> Callable[[F], F]:
    tls = click.option(
        "--config-file", type=connecting.FILE, help="ssl.* settings, for an https:// worker."
    )
    return lambda function: connect_option.url_option(help, "--url")(
        tls(flags.json_option(function))
    )


def _ask(work: Callable[["ConnectWorker"], Awaitable[T]]) -> T:
    """The worker is the one that the options of `_remote` name."""
    import contextlib

    import trio

    given = click.get_current_context().params
    tls = entries.from_file(given["config_file"])
    for unused in [tls.pop(key) for key in list(tls) if not key.startswith("ssl.")]:
        unused.warn_unused([])
    values = {key: entry.value for key, entry in tls.items()}
    worker = connect_option.from_option(given["connect_url"] or USUAL_URL, values)

    async def run() -> T:
        async with contextlib.aclosing(worker):
            return await work(worker)

    return trio.run(run)


@group(example="kl-connect create orders.properties")
def main() -> None:
    """Check, create and look after connectors, on kafkalite's workers or on Java's.

    A FILE is a connector's .properties, or its JSON as the REST API takes it. - is standard input.
    """


@main.command("list", example="kl-connect list")
@_remote()
def list_command(as_json: bool, **_: object) -> None:
    """List the connectors, with their states and why any has failed."""
    from kafkalite_cli.connect import showing

    showing.connectors(_ask(lambda worker: worker.connectors()), as_json)


@main.command(example="kl-connect show orders")
@click.argument("name")
@_remote()
def show(name: str, as_json: bool, **_: object) -> None:
    """Show a connector's tasks, errors, topics and settings."""
    from kafkalite_cli.connect import managing, showing

    showing.connector(*_ask(lambda worker: managing.describe(worker, name)), as_json)


@main.command(example="kl-connect offsets orders")
@click.argument("name")
@_remote()
def offsets(name: str, as_json: bool, **_: object) -> None:
    """Show where a connector would resume."""
    from kafkalite_cli.connect import showing

    showing.offsets(_ask(lambda worker: worker.offsets(name)), as_json)


@main.command(example="kl-connect plugins")
@_remote()
def plugins(as_json: bool, **_: object) -> None:
    """List the classes of connector that the worker has."""
    from kafkalite_cli.connect import showing

    showing.plugins(_ask(lambda worker: worker.plugins()), as_json)


@main.command(example="kl-connect create orders.json --override tasks.max=2")
@_files
@_overrides
@click.option("--replace", is_flag=True, help="If it exists, give it these settings.")
@_remote()
def create(
    files: tuple[str, ...], overrides: tuple[str, ...], replace: bool, as_json: bool, **_: object
) -> None:
    """Create connectors, and wait until their tasks have started.

    All are checked before any is made. One whose file has no name is named after the file.
    """
    from kafkalite_cli.connect import managing
    from kafkalite_cli.connect.reading import read_all

    wanted = read_all(files, overrides)
    _ask(lambda worker: managing.create(worker, wanted, replace=replace, as_json=as_json))


@main.command(example="kl-connect check orders.properties")
@_files
@_overrides
@_worker_config
@click.option("--offline", is_flag=True, help="Do not try the settings on a database or a store.")
@_remote("Let this worker check them instead.")
def check(
    files: tuple[str, ...],
    overrides: tuple[str, ...],
    worker_config: Path | None,
    offline: bool,
    as_json: bool,
    **_: object,
) -> None:
    """Check connectors' settings, with no worker and no broker. It changes nothing."""
    from kafkalite_cli.connect import managing, showing
    from kafkalite_cli.connect.reading import read_all

    for flag in "--offline", "--worker-config":
        flags.at_most_one("--url", flag)
    flags.needs("--config-file", "--url")
    wanted = read_all(files, overrides)
    if flags.given("--url"):
        found = _ask(lambda worker: managing.problems(worker, wanted))
    else:
        from kafkalite_cli.connect import trying

        found = trying.problems(wanted, worker_config, is_live=not offline)
    showing.checked(wanted, found, as_json)


@main.command("dry-run", example="kl-connect dry-run orders.properties --limit 3")
@click.argument("file")
@_overrides
@_worker_config
@click.option("--limit", type=flags.Number(1, 100_000), default=10, help="Records. Default: 10.")
@flags.json_option
@connecting.bootstrap_option()
@connecting.config_option()
def dry_run(
    file: str, overrides: tuple[str, ...], worker_config: Path | None, limit: int, as_json: bool
) -> None:
    """Print a connector's first records, after its transforms. It changes nothing.

    A source needs no worker and no broker. A sink reads the beginning of its topics, and shows
    what it would be given to write.
    """
    from kafkalite_cli.connect import trying
    from kafkalite_cli.connect.reading import read_all

    (wanted,) = read_all([file], overrides)
    trying.preview(wanted, worker_config, limit, as_json)


def _add_action(action: str, help: str) -> None:
    @main.command(action, example=f"kl-connect {action} orders", help=help)
    @_names
    @_remote()
    def act(names: tuple[str, ...], as_json: bool, **_: object) -> None:
        from kafkalite_cli.connect import managing

        _ask(lambda worker: managing.act(worker, action, names, as_json))


_add_action("pause", "Pause connectors, and wait until no task runs.")
_add_action("resume", "Let paused or stopped connectors run again.")
_add_action("stop", "End connectors' tasks, and keep their settings and offsets.")
_add_action("restart", "Restart connectors and their tasks.")
_add_action("reset", "Delete stopped connectors' offsets, so that they start from the beginning.")
_add_action("delete", "Delete connectors. Their topics and offsets stay.")
