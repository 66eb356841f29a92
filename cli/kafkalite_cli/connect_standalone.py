"""kl-connect-standalone, the counterpart of connect-standalone.sh."""

from pathlib import Path
from typing import Any

import click

from kafkalite_cli.shared import connecting
from kafkalite_cli.shared.command import command
from kafkalite_cli.shared.connect_serving import run_worker
from kafkalite_cli.shared.serving import server_options


@command(
    example="""
    kl-connect-standalone config/connect-standalone.properties config/connect-file-source.properties
    kl-connect-standalone -daemon worker.properties orders.json archive.json
    """
)
@server_options
@click.argument("connectors", nargs=-1, type=click.Path(path_type=Path), metavar="[CONNECTOR]...")
@connecting.config_option()
def main(connectors: tuple[Path, ...], **options: Any) -> None:
    """Run connectors in one Connect worker, which keeps its offsets in a file.

    FILE has the worker's settings. Each CONNECTOR is a file of properties or of JSON.
    """
    run_worker("kl-connect-standalone", connectors, options)
