"""kl-server-start, the counterpart of kafka-server-start.sh."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

import click

from kafkalite.net.security_settings import is_secret
from kafkalite_cli.shared import flags
from kafkalite_cli.shared.command import command

_SLOW_S = 5


@command(example="kl-server-start -daemon config/server.properties --override num.partitions=3")
@click.option("-daemon", "--daemon", is_flag=True, help="Run in the background; return when ready.")
@flags.pairs("--override", "overrides", "Use this setting instead of the file's. May be repeated.")
@click.option("--check", is_flag=True, help="Only see whether Kafka's data can be taken over.")
@click.argument("file", type=click.Path(path_type=Path))
def main(daemon: bool, overrides: tuple[str, ...], check: bool, file: Path) -> None:
    """Start a broker, or a KRaft controller, from FILE, a Kafka server.properties."""
    from kafkalite.local.broker_process import exec_broker, spawn_broker
    from kafkalite.system.processes import Process, records

    for override in overrides:
        if "=" not in override:
            raise click.UsageError(f"--override takes KEY=VALUE, with no spaces, not {override!r}.")
        if is_secret(key := override.partition("=")[0]):
            raise click.ClickException(f"Put {key} in the file: every user can see a command line.")
    if check:
        if daemon:
            raise click.UsageError("--check starts nothing, so it does not go with -daemon.")
        exec_broker(file, overrides, "--check")
    if not daemon:
        # The broker takes over this pid, so signals and `kill -9` reach it with nothing between.
        records.remember("broker", file, Process.of(os.getpid()))
        exec_broker(file, overrides)

    log = records.log_path("broker", file, *overrides)
    with spawn_broker(file, overrides, log=log, detach=True) as starting:
        records.remember("broker", file, starting.child.process)
        with _saying_if_slow(f"The broker is still starting. See {log}"):
            broker = starting.wait_ready()
    news = "is waiting for the quorum's other voters" if starting.is_waiting else "is ready"
    click.echo(f"The broker {news} (pid {broker.process.pid}).")
    click.echo(f"Log: {log}")


@contextlib.contextmanager
def _saying_if_slow(message: str) -> Iterator[None]:
    """Only on a terminal, so that a script still gets one line for a failure."""
    timer = threading.Timer(_SLOW_S, click.echo, [message], {"err": True})
    if sys.stderr.isatty():
        timer.start()
    try:
        yield
    finally:
        timer.cancel()
