"""kl-demo: the cluster shows what it can do."""

from kafkalite_cli.command import group
from kafkalite_cli.signals import treat_termination_as_ctrl_c


@group(example="kl-demo failover")
def main() -> None:
    """Watch a throwaway cluster at work."""


@main.command("failover", example="kl-demo failover")
def failover_command() -> None:
    """Kill a leader, then the controller, and check that no record is lost.

    The cluster uses free ports and a temporary directory. The exit status is 1 if an acknowledged
    record is lost, or any is duplicated or out of order.
    """
    treat_termination_as_ctrl_c()
    from kafkalite_cli.demo import failover

    failover.run()


@main.command("groups", example="kl-demo groups")
def groups_command() -> None:
    """Watch partitions move as consumers join a group, leave it and crash.

    The cluster uses free ports and a temporary directory. The exit status is 1 if the group skips
    a record.
    """
    treat_termination_as_ctrl_c()
    from kafkalite_cli.demo import groups

    groups.run()
