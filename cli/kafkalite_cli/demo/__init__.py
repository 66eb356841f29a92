"""kl-demo: the cluster shows what it can do."""

import click

from kafkalite_cli.shared.command import group
from kafkalite_cli.shared.signals import treat_termination_as_ctrl_c

_embedded = click.option(
    "--embedded", is_flag=True, help="Run it all in one process, with no Java."
)


@group(example="kl-demo failover")
def main() -> None:
    """Watch a throwaway cluster at work."""
    treat_termination_as_ctrl_c()


@main.command("failover", example="kl-demo failover")
@_embedded
def failover_command(embedded: bool) -> None:
    """Kill a leader, then the controller, and check that no record is lost.

    The cluster uses free ports and a temporary directory. The exit status is 1 if an acknowledged
    record is lost, or any is duplicated or out of order.
    """
    from kafkalite_cli.demo import failover

    failover.run(embedded=embedded)


@main.command("groups", example="kl-demo groups")
@_embedded
def groups_command(embedded: bool) -> None:
    """Watch partitions move as consumers join a group, leave it and crash.

    The cluster uses free ports and a temporary directory. The exit status is 1 if the group skips
    a record.
    """
    from kafkalite_cli.demo import groups

    groups.run(embedded=embedded)


@main.command("raft", example="kl-demo raft")
def raft_command() -> None:
    """Watch a Raft quorum's terms, votes and logs while its nodes are killed.

    The cluster uses free ports and a temporary directory. The exit status is 1 if a committed
    change is lost.
    """
    from kafkalite_cli.demo import raft

    raft.run()


@main.command("streams", example="kl-demo streams")
@_embedded
def streams_command(embedded: bool) -> None:
    """Add up revenue as orders stream in, while a worker and a broker are killed.

    The cluster uses free ports and a temporary directory. The exit status is 1 if any total differs
    from one that is computed directly.
    """
    from kafkalite_cli.demo import streams

    streams.run(embedded=embedded)


@main.command("pipeline", example="kl-demo pipeline")
@_embedded
def pipeline_command(embedded: bool) -> None:
    """Mirror a database, sum it in SQL into another, and kill a worker and a broker meanwhile.

    The cluster uses free ports and a temporary directory, and both databases are SQLite's. The
    exit status is 1 if the sums differ from the source's, or if a change is mirrored twice.
    """
    from kafkalite.system.extras import require_extra

    require_extra("all", "This demo")
    from kafkalite_cli.demo import pipeline

    pipeline.run(embedded=embedded)
