"""kl-zookeeper-start, the counterpart of zookeeper-server-start.sh."""

import os
from pathlib import Path

import click

from kafkalite_cli.shared.command import command, warn


@command(example="kl-zookeeper-start -daemon config/zookeeper.properties")
@click.option("-daemon", "--daemon", is_flag=True, help="Run in the background; return when ready.")
@click.argument("file", type=click.Path(path_type=Path))
def main(daemon: bool, file: Path) -> None:
    """Start a ZooKeeper server from FILE, alone or as a member of an ensemble."""
    from kafkalite.system.processes import Process, records
    from kafkalite_zk.server import exec_server, read_config, start_server

    config = read_config(file)
    for warning in config.warnings:
        warn(warning)
    if not daemon:
        # The server takes over this pid, so signals and `kill -9` reach it with nothing between.
        records.remember("zookeeper", file, Process.of(os.getpid()))
        exec_server(config)

    server = start_server(config, log=records.log_path("zookeeper", file), detach=True)
    try:
        records.remember("zookeeper", file, server.child.process)
    except OSError:
        server.child.stop()  # No stop command could find it.
        raise
    name = f"ZooKeeper member {config.my_id}" if config.members else "ZooKeeper"
    state = "is ready" if server.serving else "is waiting for a majority of its ensemble"
    click.echo(f"{name} {state} on {config.address} (pid {server.child.process.pid}).")
    click.echo(f"Log: {server.child.log}")
