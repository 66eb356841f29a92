"""kl-zookeeper-stop, the counterpart of zookeeper-server-stop.sh."""

from pathlib import Path

import click

from kafkalite_cli.shared.command import command
from kafkalite_cli.shared.stopping import stop_recorded


@command(example="kl-zookeeper-stop config/zookeeper.properties")
@click.argument("file", required=False, type=click.Path(path_type=Path))
def main(file: Path | None) -> None:
    """Stop the ZooKeeper server that was started from FILE, and wait until it is gone.

    Without FILE, stop every server that you started with kl-zookeeper-start.
    """
    stop_recorded("zookeeper", "ZooKeeper server", file)
