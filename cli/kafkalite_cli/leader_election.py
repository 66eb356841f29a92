"""kl-leader-election, the counterpart of kafka-leader-election.sh."""

from pathlib import Path

import click

from kafkalite.client import TopicPartition
from kafkalite_cli.shared import connecting, flags
from kafkalite_cli.shared.command import command, fail_if_any
from kafkalite_cli.shared.connecting import FILE
from kafkalite_cli.shared.partition_files import read_entries


@command(example="kl-leader-election --election-type preferred --all-topic-partitions")
@connecting.bootstrap_option()
@click.option(
    "--election-type",
    required=True,
    type=click.Choice(["preferred", "unclean"], case_sensitive=False),
    help="preferred returns leadership to each partition's first replica. unclean gives a "
    "leaderless partition any live replica, and can lose acknowledged records.",
)
@click.option("--topic", metavar="NAME", help="The topic of --partition.")
@click.option("--partition", type=flags.Number(), help="One partition.")
@flags.switch("--all-topic-partitions", "Every partition that needs it.")
@click.option(
    "--path-to-json-file",
    type=FILE,
    help='The partitions in a file like {"partitions": [{"topic": "T", "partition": 0}]}.',
)
@connecting.config_option("--admin.config")
def main(
    election_type: str, topic: str | None, partition: int | None, path_to_json_file: Path | None
) -> None:
    """Have the controller choose new leaders."""
    flags.needs("--topic", "--partition")
    flags.exactly_one("--partition", "--all-topic-partitions", "--path-to-json-file")
    partitions = None
    if partition is not None:
        partitions = [TopicPartition(topic or flags.ask_for("--topic"), partition)]
    elif path_to_json_file:
        partitions = list(read_entries(path_to_json_file, '{"topic": "T", "partition": 0}'))

    result = connecting.with_admin(
        lambda admin: admin.elect_leaders(partitions, unclean=election_type == "unclean")
    )
    for outcome, members in [
        (f"Successfully completed leader election ({election_type.upper()})", result.elected),
        ("Valid replica already elected", result.not_needed),
    ]:
        if members:
            click.echo(f"{outcome} for partitions {', '.join(map(str, members))}")
    fail_if_any([str(error) for error in result.failed.values()])
