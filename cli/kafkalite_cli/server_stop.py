"""kl-server-stop, the counterpart of kafka-server-stop.sh."""

from pathlib import Path

import click

from kafkalite_cli.shared.command import command
from kafkalite_cli.shared.stopping import stop_recorded


@command(example="kl-server-stop config/server.properties")
@click.argument("file", required=False, type=click.Path(path_type=Path))
def main(file: Path | None) -> None:
    """Have the broker that was started from FILE hand over leadership, and wait until it is gone.

    Without FILE, stop every broker that you started with kl-server-start.
    """
    stop_recorded("broker", "broker", file)
