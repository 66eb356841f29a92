"""kl-storage, which turns back those who follow a tutorial for KRaft mode."""

import click

from kafkalite_cli.shared.command import command


@command(
    example="""
    kl-zookeeper-start -daemon config/zookeeper.properties
    kl-server-start -daemon config/server.properties
    """,
    context_settings={"ignore_unknown_options": True},
)
@click.argument("arguments", nargs=-1, expose_value=False)
def main() -> None:
    """Always fails: formatting storage is a KRaft step. Start the servers as below instead."""
    raise click.ClickException(
        "kafka-storage.sh is for KRaft mode. kafkalite runs on ZooKeeper, and has nothing to "
        "format. Run zookeeper-server-start.sh config/zookeeper.properties, then "
        "kafka-server-start.sh config/server.properties"
    )
