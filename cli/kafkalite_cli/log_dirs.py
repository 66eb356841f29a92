"""kl-log-dirs, the counterpart of kafka-log-dirs.sh."""

import json

import click

from kafkalite import client
from kafkalite.client import LogDirInfo
from kafkalite_cli.shared import connecting, flags
from kafkalite_cli.shared.command import command, fail_if_any
from kafkalite_cli.shared.output import commas
from kafkalite_cli.shared.partitions import live_racks, no_topic

# Scripts that read Kafka's output look for this name.
_OFFLINE = "org.apache.kafka.common.errors.KafkaStorageException"


@command(example="kl-log-dirs --describe --broker-list 0,1 --topic-list first_topic")
@connecting.bootstrap_option()
@click.option("--describe", is_flag=True, help="List the data directories, and the logs in each.")
@click.option("--broker-list", default="", metavar="IDS", help="Only these brokers, as in 0,1,2.")
@click.option("--topic-list", default="", metavar="TOPICS", help="Only these topics, as in a,b.")
@connecting.config_option()
def main(describe: bool, broker_list: str, topic_list: str) -> None:
    """Show the brokers' data directories, and the size of each log."""
    if not describe:
        raise click.UsageError("Give --describe.")
    asked = set(flags.numbers("--broker-list", broker_list) if broker_list else ())
    topics = set(filter(None, topic_list.split(",")))

    async def show(admin: "client.Admin") -> None:
        live = set(await live_racks(admin))
        if absent := asked - live:
            raise click.ClickException(
                f"No live broker has the id {_listed(absent)}. The live ones are {_listed(live)}."
            )
        click.echo("Querying brokers for log directories information")
        found = await admin.describe_log_dirs(asked or live)
        click.echo(f"Received log directory information from brokers {_listed(asked or live)}")
        brokers = [
            {"broker": broker, "logDirs": [_as_json(each, topics) for each in directories]}
            for broker, directories in found.items()
        ]
        report = {"brokers": brokers, "version": 1}
        click.echo(json.dumps(report, separators=(",", ":"), ensure_ascii=False))

        existing = await admin.describe_topics()
        logged = {p.topic for each in found.values() for one in each for p in one.replicas}
        unknown = topics - logged - {topic.name for topic in existing}
        shown = [topic for topic in existing if not topics or topic.name in topics]
        holders = {broker for topic in shown for p in topic.partitions for broker in p.replicas}
        fail_if_any(
            [no_topic(name) for name in sorted(unknown)]
            + [
                f"Broker {broker} holds replicas, and is down. Leave it out with --broker-list."
                for broker in sorted(() if asked else holders - live)
            ]
        )

    connecting.with_admin(show)


def _listed(brokers: set[int]) -> str:
    return commas(sorted(brokers))


def _as_json(directory: LogDirInfo, topics: set[str]) -> dict[str, object]:
    partitions = [
        {
            "partition": str(partition),
            "size": replica.size,
            "offsetLag": replica.offset_lag,
            "isFuture": replica.is_future,
        }
        for partition, replica in directory.replicas.items()
        if not topics or partition.topic in topics
    ]
    error = _OFFLINE if directory.is_offline else None
    return {"partitions": partitions, "error": error, "logDir": directory.path}
