"""kl-sql."""

from kafkalite_cli.shared.command import group
from kafkalite_cli.sql.testing import test


@group(example="kl-sql test orders.json")
def main() -> None:
    """Streaming SQL."""


main.add_command(test)
