"""What a cluster knows of its applications."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import click
import msgspec
import trio

from kafkalite import streams
from kafkalite.client import Admin
from kafkalite_cli.shared import client_warnings, connecting
from kafkalite_cli.shared.output import print_json, table
from kafkalite_cli.streams import drawing, launch

T = TypeVar("T")

_TASK_COLUMNS = "WORKER", "TASK", "ROLE", "STATE", "LAG", "TO-RESTORE", "URL"


def show_topology(topology: dict[str, Any], form: str | None, *, with_tasks: bool = False) -> None:
    if form == "--json":
        print_json(topology)
    elif form == "--mermaid":
        click.echo(drawing.as_mermaid(topology))
    else:
        click.echo(drawing.as_text(topology, with_tasks=with_tasks))


def describe(app_id: str, form: str | None) -> None:
    async def ask(admin: Admin) -> streams.ApplicationInfo:
        if found := await streams.describe_application(admin, app_id):
            return found
        others = ", ".join(sorted(await streams.list_applications(admin))) or "none"
        raise click.ClickException(f"The cluster has no application {app_id}. It has: {others}.")

    found = _with_admin(ask)
    if form == "--json":
        return print_json(msgspec.to_builtins(found._asdict()))
    show_topology(found.topology, form, with_tasks=True)
    if not form:
        click.echo(f"\n{_tasks(found)}")
    return None


def _tasks(found: streams.ApplicationInfo) -> str:
    if not found.workers:
        error = next((worker.error for worker in found.departed if worker.error), None)
        return "No worker is running." + (f" The last to fail said: {error}" if error else "")
    rows: list[list[object]] = []
    for worker in found.workers:
        tasks: list[list[object]] = [
            [f"{t.subtopology}/{t.partition}", t.role, t.state, t.lag, t.to_restore]
            for t in worker.tasks
        ]
        idle: list[object] = [None, None, worker.state, None, None]
        rows += ([worker.id, *cells, worker.endpoint] for cells in tasks or [idle])
    return table(dict.fromkeys(_TASK_COLUMNS, 0), rows, "  ")


def list_all(*, as_json: bool) -> None:
    ids = sorted(_with_admin(streams.list_applications))
    if as_json:
        print_json(ids)
    elif ids:
        click.echo("\n".join(ids))


def reset(app_id: str, *, dry_run: bool) -> None:
    options = connecting.arguments(launch.KEYS)

    async def ask(admin: Admin) -> streams.ResetResult:
        state_dir = options.get("state_dir")
        return await streams.reset(admin, app_id, state_dir=state_dir, dry_run=dry_run)

    found = _with_admin(ask, options)
    things = [
        *(f"topic {topic}" for topic in found.topics),
        *([f"the offsets of group {app_id}"] if found.had_offsets else []),
        *(f"the state in {directory}" for directory in found.directories),
    ]
    for thing in things:
        click.echo(f"{'Would delete' if dry_run else 'Deleted'} {thing}.")


def _with_admin(work: Callable[[Admin], Awaitable[T]], options: dict[str, Any] | None = None) -> T:
    """The settings are a worker's, so that the file which runs an application also serves here."""
    given = options or connecting.arguments(launch.KEYS)

    async def run() -> T:
        async with Admin(given["bootstrap"], security=given.get("security")) as admin:
            return await work(admin)

    with client_warnings.hidden():
        return trio.run(run)
