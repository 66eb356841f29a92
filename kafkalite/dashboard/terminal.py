"""The overview, in a terminal."""

import contextlib
import time

import trio
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from kafkalite.client import Security
from kafkalite.dashboard import views
from kafkalite.dashboard.model import Processes
from kafkalite.dashboard.monitor import Monitor
from kafkalite.dashboard.selection import Selection

_INTERVAL = 0.5
_EVENTS = 6
_STYLES = {
    **dict.fromkeys(["good", "up", "in sync"], "green"),
    **dict.fromkeys(["warn", "paused", "silent", "joining", "out of sync"], "yellow"),
    **dict.fromkeys(["bad", "stopped", "gone", "offline"], "red"),
    "leader": "bold",
    "info": "cyan",
}


def watch(
    bootstrap: str, processes: Processes | None = None, security: Security | None = None
) -> None:
    """Keep the overview on the screen, and return on Ctrl-C.

    Into a pipe or a file, it prints the overview again whenever that has changed.
    """
    with contextlib.suppress(KeyboardInterrupt):
        try:
            trio.run(_watch, Monitor(bootstrap, processes, security), Console(highlight=False))
        except* KeyboardInterrupt:
            pass
        except* BrokenPipeError as group:
            raise group.exceptions[0] from None


async def _watch(monitor: Monitor, console: Console) -> None:
    printed = ""
    live = Live(console=console, screen=True, auto_refresh=False)
    with live if console.is_terminal else contextlib.nullcontext():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(monitor.run)
            while True:
                monitor.note_viewer()
                await trio.sleep(_INTERVAL)
                if console.is_terminal:
                    live.update(overview(monitor, console.height), refresh=True)
                    continue
                with console.capture() as capture:
                    console.print(overview(monitor, 60))
                if capture.get() != printed:
                    print(printed := capture.get(), flush=True)


def overview(monitor: Monitor, height: int) -> RenderableType:
    summary = views.summary(monitor)
    events = views.events(monitor, Selection(size=_EVENTS))
    room = min(max(height - len(summary.brokers) - len(events) - 9, 1), 500)
    page = views.partitions(monitor, Selection(size=room))
    if page.total > room and summary.troubled:
        page = views.partitions(monitor, Selection(size=room, troubled=True))
    note = summary.verdict.explanation or summary.limitation or ""
    gap = Text(note, "yellow", no_wrap=True, overflow="ellipsis")
    parts: list[RenderableType] = [_headline(summary), gap, _brokers(summary), ""]
    if page.rows:
        parts.append(_partitions(page.rows))
    if more := page.total - len(page.rows):
        parts.append(Text(f"and {more:,} more", "dim"))
    parts.append("")
    for event in events:
        clock = time.strftime("%H:%M:%S  ", time.localtime(event["time"]))
        line = Text(no_wrap=True, overflow="ellipsis")
        line.append(clock, "dim").append(event["text"], _STYLES[event["tone"]])
        # A group's name is anybody's to choose, and could hold escape sequences.
        subjects = "".join(c if c.isprintable() else "?" for c in event["subjects"])
        parts.append(line.append(f"  {subjects}"))
    return Group(*parts)


def _headline(summary: views.Summary) -> Text:
    if summary.problem:
        return Text.assemble(("The cluster is unreachable. ", "bold red"), summary.problem)
    line = Text.assemble((summary.verdict.headline, f"bold {_STYLES[summary.verdict.tone]}"))
    if not summary.is_current:
        return line
    line.append(f"  topics {summary.topics:,}  partitions {summary.partitions:,}  ")
    line.append(f"{_number(summary.records_per_second)} records/s")
    if summary.bytes_per_second is not None:
        line.append(f"  {summary.bytes_per_second / 1000:,.1f} kB/s")
    return line


def _number(value: float | None) -> str:
    return "?" if value is None else f"{value:,.0f}"


def _table(*headings: str) -> Table:
    columns = (Column(heading, no_wrap=True) for heading in headings)
    return Table(*columns, box=None, header_style="dim", pad_edge=False)


def _brokers(summary: views.Summary) -> Table:
    table = _table("BROKER", "ADDRESS", "STATE", "LEADS", "IN SYNC")
    for broker in summary.brokers:
        role = ", controller" if broker.is_controller else ""
        state = Text.assemble((broker.state, _STYLES[broker.state]), role)
        leads, in_sync = _number(broker.leads), _number(broker.in_sync)
        if broker.replicas is not None:
            in_sync += f" of {broker.replicas:,}"
        table.add_row(str(broker.id), Text(broker.address), state, leads, in_sync)
    return table


def _partitions(rows: list[views.PartitionView]) -> Table:
    table = _table("PARTITION", "LEADER", "ISR", "HW", "REC/S", "REPLICAS VS HW")
    for row in rows:
        replicas = Text(" ").join(_replica(each, row.high_watermark) for each in row.replicas)
        table.add_row(
            Text(f"{row.topic}-{row.partition}"),
            Text("none", "red") if row.leader is None else str(row.leader),
            ",".join(map(str, row.isr)),
            _number(row.high_watermark),
            _number(row.records_per_second),
            replicas,
        )
    return table


def _replica(replica: views.ReplicaView, high_watermark: int | None) -> Text:
    if replica.end is None or high_watermark is None:
        position = "?"
    else:
        position = f"{'~' if replica.is_stale else ''}{replica.end - high_watermark:+,}"
    return Text(f"{replica.broker}:{position}", _STYLES[replica.role])
