"""A bar on stderr while a command works through records, if a person is watching."""

import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import click
import trio

_REFRESH_INTERVAL = 0.25
_RATE_WINDOW = 5.0

PrintLine = Callable[[str], None]


@asynccontextmanager
async def showing_progress(
    total: int | None, count: Callable[[], int], label: str = "", *, is_wanted: bool = True
) -> AsyncIterator[PrintLine]:
    """Gives the function that prints a line to stdout without disturbing the bar."""
    if not (is_wanted and sys.stderr.isatty()):
        yield click.echo
        return

    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        *([label] if label else []),
        progress.BarColumn(),
        progress.TextColumn(
            "{task.completed:,}" + (f" of {total:,}" if total else "") + " records"
        ),
        progress.TextColumn("{task.fields[rate]:,.0f}/s"),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        auto_refresh=False,  # Its thread would take turns from the test at random moments.
        redirect_stdout=False,
        transient=True,
        speed_estimate_period=_RATE_WINDOW,
        get_time=trio.current_time,
    )
    task = bar.add_task("", total=total, rate=0)

    def print_line(line: str) -> None:
        bar.stop()
        click.echo(line)
        bar.start()

    async def refresh() -> None:
        while True:
            await trio.sleep(_REFRESH_INTERVAL)
            # Unlike `update`, this notes no progress too, so that the rate falls in a stall.
            bar.advance(task, count() - bar.tasks[0].completed)
            bar.update(task, rate=bar.tasks[0].speed or 0, refresh=True)

    with bar:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(refresh)
            yield print_line
            nursery.cancel_scope.cancel()
