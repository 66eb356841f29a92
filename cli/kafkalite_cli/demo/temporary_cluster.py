"""What every demo needs: a cluster to throw away, and ways to wait for it."""

import shutil
import tempfile
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TypeVar

import click
import trio

from kafkalite.local.cluster import LocalCluster
from kafkalite.local.errors import ClusterError
from kafkalite_cli.demo.screen import Screen
from kafkalite_cli.shared import client_warnings

T = TypeVar("T")

_TIMEOUT_S = 60
# The records are thrown away at the end, so no write need wait for the disk.
_NO_SYNCS = {"log.flush.interval.messages": str(2**63 - 1)}


def run_on_new_cluster(
    demo: Callable[[LocalCluster, Screen], Awaitable[None]],
    settings: Mapping[str, str],
    *,
    embedded: bool,
    kraft: bool = False,
) -> None:
    """Run `demo` on a new cluster. Its directory is kept only to explain a failure."""
    screen, settings = Screen(), {**_NO_SYNCS, **settings}
    directory = Path(tempfile.mkdtemp(prefix="kl-demo-"))
    keep_logs = False
    try:
        with client_warnings.hidden(), LocalCluster(directory) as cluster:
            screen.step("Start three brokers")
            cluster.up(
                port=0,
                embedded=embedded or None,
                kraft=kraft,
                settings=settings,
                notify=screen.event,
            )
            try:
                if cluster.is_embedded:
                    screen.event("They are threads of one process, on the embedded store")
                elif not kraft:
                    screen.event(f"ZooKeeper is on {cluster.zookeeper}")
                screen.event(f"Brokers are on {cluster.bootstrap}")
                # Raised just anywhere, Ctrl-C can land in a finaliser, which swallows it.
                trio.run(demo, cluster, screen, restrict_keyboard_interrupt_to_checkpoints=True)
            finally:
                cluster.down(abruptly=True)
    except Exception as error:
        keep_logs = not isinstance(error, BrokenPipeError) and any(directory.glob("*/*.log"))
        if keep_logs:
            click.echo(f"\nThe logs and data are kept in {directory}")
        raise
    finally:
        if not keep_logs:
            shutil.rmtree(directory)


async def in_thread(wait: Callable[..., None]) -> None:
    await trio.to_thread.run_sync(partial(wait, timeout_s=_TIMEOUT_S), abandon_on_cancel=True)


async def until(what: str, look: Callable[[], Awaitable[T | None]]) -> T:
    with trio.move_on_after(_TIMEOUT_S):
        while (found := await look()) is None:
            await trio.sleep(0.02)
        return found
    raise ClusterError(f"Gave up waiting for {what} after {_TIMEOUT_S} s.")
