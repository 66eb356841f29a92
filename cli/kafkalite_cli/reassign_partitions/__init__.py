"""kl-reassign-partitions, the counterpart of kafka-reassign-partitions.sh."""

from pathlib import Path

import click

from kafkalite_cli.reassign_partitions.plan_files import read_assignment, read_topics
from kafkalite_cli.shared import connecting, flags
from kafkalite_cli.shared.command import command
from kafkalite_cli.shared.connecting import FILE

_PLAN = "--reassignment-json-file"
_ACTIONS = {
    "--rebalance": ["--throttle", "--disable-rack-aware", "--dry-run"],
    "--retire": ["--throttle", "--reduce-replicas", "--disable-rack-aware", "--dry-run"],
    "--generate": ["--topics-to-move-json-file", "--broker-list", "--disable-rack-aware"],
    "--execute": [_PLAN, "--throttle", "--additional"],
    "--verify": [_PLAN, "--preserve-throttles"],
    "--cancel": [_PLAN, "--preserve-throttles"],
    "--list": [],
}


@command(
    example="""
    kl-reassign-partitions --rebalance
    kl-reassign-partitions --retire 3 --throttle 50000000
    """
)
@connecting.bootstrap_option()
@flags.switch("--rebalance", "Spread all partitions evenly over the live brokers, and wait.")
@click.option("--retire", metavar="ID,ID", help="The same, but leave these brokers empty.")
@flags.switch("--generate", "Print a plan for some topics and brokers.")
@flags.switch("--execute", "Start the moves in a plan.")
@flags.switch("--verify", "Show how far a plan has got, and at its end clear the throttles.")
@flags.switch("--cancel", "Take back the moves in a plan that have not finished.")
@flags.switch("--list", "Show the moves under way.")
@click.option(
    _PLAN,
    "plan_file",
    type=FILE,
    help='A plan like {"partitions": [{"topic": "T", "partition": 0, "replicas": [1, 2]}]}.',
)
@click.option(
    "--topics-to-move-json-file",
    "topics_file",
    type=FILE,
    help='A file like {"topics": [{"topic": "T"}]}.',
)
@click.option("--broker-list", metavar="ID,ID", help="The brokers that --generate may use.")
@click.option(
    "--throttle",
    type=flags.Number(-1, flags.INT64),
    help="Bytes a second that each broker may send, and receive, for the moves.",
)
@click.option("--additional", is_flag=True, help="Execute although other moves are under way.")
@click.option("--preserve-throttles", is_flag=True, help="Do not clear the throttles.")
@click.option("--disable-rack-aware", is_flag=True, help="Plan as if no broker had a rack.")
@click.option(
    "--reduce-replicas",
    is_flag=True,
    help="With --retire, let topics lose the replicas that the other brokers cannot take.",
)
@click.option("--dry-run", is_flag=True, help="Only print the plan.")
@connecting.timeout_option("Milliseconds to wait for each answer.")
@flags.refused(
    "--replica-alter-log-dirs-throttle", because="replicas do not move between directories."
)
@connecting.config_option()
def main(
    retire: str | None,
    plan_file: Path | None,
    topics_file: Path | None,
    broker_list: str | None,
    throttle: int | None,
    additional: bool,
    preserve_throttles: bool,
    disable_rack_aware: bool,
    reduce_replicas: bool,
    dry_run: bool,
) -> None:
    """Move partitions between brokers."""
    from kafkalite_cli.reassign_partitions import rebalancing, steps

    action = flags.choose(_ACTIONS)
    for flag in (_PLAN, "--topics-to-move-json-file", "--broker-list"):
        if flag in _ACTIONS[action]:
            flags.needs(action, flag)
    plan = read_assignment(plan_file) if plan_file else {}
    topics = read_topics(topics_file) if topics_file else []
    brokers = [] if broker_list is None else flags.numbers("--broker-list", broker_list)
    if len(set(brokers)) < len(brokers):
        raise click.UsageError("--broker-list names a broker twice.")
    retiring = [] if retire is None else sorted(set(flags.numbers("--retire", retire)))
    rate = None if throttle == -1 else throttle  # Kafka's way to say none
    by_rack = not disable_rack_aware

    match action:
        case "--generate":
            connecting.with_admin(lambda admin: steps.generate(admin, topics, brokers, by_rack))
        case "--execute":
            connecting.with_admin(lambda admin: steps.execute(admin, plan, rate, additional))
        case "--verify":
            connecting.with_admin(lambda admin: steps.verify(admin, plan, preserve_throttles))
        case "--cancel":
            connecting.with_admin(lambda admin: steps.cancel(admin, plan, preserve_throttles))
        case "--list":
            connecting.with_admin(steps.list_moves)
        case _:
            how = {"by_rack": by_rack, "reduce_replicas": reduce_replicas, "dry_run": dry_run}
            connecting.with_admin(lambda admin: rebalancing.rebalance(admin, retiring, rate, **how))
