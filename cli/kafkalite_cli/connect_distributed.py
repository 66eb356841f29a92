"""kl-connect-distributed, the counterpart of connect-distributed.sh."""

from typing import Any

from kafkalite_cli.shared import connecting
from kafkalite_cli.shared.command import command
from kafkalite_cli.shared.connect_serving import run_worker
from kafkalite_cli.shared.serving import server_options


@command(
    example="""
    kl-connect-distributed --bootstrap-server localhost:9092
    kl-connect-distributed -daemon config/connect-distributed.properties
    """
)
@server_options
@connecting.config_option()
def main(**options: Any) -> None:
    """Run a Connect worker that shares connectors with its group. FILE has its settings."""
    run_worker("kl-connect-distributed", None, options)
