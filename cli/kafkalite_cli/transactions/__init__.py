"""kl-transactions, the counterpart of kafka-transactions.sh."""

import time
from collections.abc import Iterable

import click

from kafkalite import client
from kafkalite.client import ProducerInfo, TopicPartition
from kafkalite_cli.shared import connecting, flags
from kafkalite_cli.shared.command import group
from kafkalite_cli.shared.flags import INT32, INT64, Number
from kafkalite_cli.shared.output import commas, table
from kafkalite_cli.transactions import hanging

_topic = click.option("--topic", required=True, metavar="NAME", help="The partition's topic.")
_partition = click.option("--partition", required=True, type=Number(), help="Its number.")


@group(
    example="""
        kl-transactions --bootstrap-server localhost:9092 list
        kl-transactions find-hanging --broker-id 1
    """
)
@connecting.bootstrap_option()
@connecting.config_option()
def main() -> None:
    """Look at transactions and their producers, and abort those that hang."""


@main.command("list", example="kl-transactions list --duration-filter 60000")
@click.option(
    "--duration-filter",
    type=Number(-INT64, INT64),
    default=-1,
    help="Only ids whose latest transaction began more than so many milliseconds ago.",
)
def list_(duration_filter: int) -> None:
    """List the transactional ids."""
    longer_than = duration_filter / 1000 if duration_filter >= 0 else None
    found = connecting.with_admin(lambda admin: hanging.all_transactions(admin, longer_than))
    rows = [(each.id, each.coordinator, each.producer_id, each.state) for each in found]
    _print_table("TransactionalId Coordinator ProducerId TransactionState", rows)


@main.command(example="kl-transactions describe --transactional-id billing-1")
@click.option("--transactional-id", required=True, metavar="ID", help="The id to describe.")
def describe(transactional_id: str) -> None:
    """Show a transactional id's latest transaction."""
    info = connecting.with_admin(lambda admin: admin.describe_transaction(transactional_id))
    cells = {
        "CoordinatorId": info.coordinator,
        "TransactionalId": info.id,
        "ProducerId": info.producer_id,
        "ProducerEpoch": info.producer_epoch,
        "TransactionState": info.state,
        "TransactionTimeoutMs": round(info.timeout * 1000),
        "CurrentTransactionStartTimeMs": info.started_at,
        "TransactionDurationMs": None if info.started_at is None else _now_ms() - info.started_at,
        "TopicPartitions": commas(info.partitions),
    }
    _print_table(" ".join(cells), [cells.values()])


@main.command(example="kl-transactions describe-producers --topic orders --partition 0")
@_topic
@_partition
@click.option("--broker-id", type=Number(), help="Ask this replica. Default: the leader.")
def describe_producers(topic: str, partition: int, broker_id: int | None) -> None:
    """Show the producers that a partition remembers."""
    named = TopicPartition(topic, partition)
    found = connecting.with_admin(lambda admin: admin.describe_producers([named], broker=broker_id))
    headings = (
        "ProducerId ProducerEpoch LatestCoordinatorEpoch LastSequence LastTimestamp "
        "CurrentTransactionStartOffset"
    )
    _print_table(headings, found[named])


@main.command(example="kl-transactions abort --topic orders --partition 0 --start-offset 1200")
@_topic
@_partition
@click.option("--start-offset", type=Number(0, INT64), help="Where the transaction begins.")
@click.option("--producer-id", type=Number(0, INT64), help="Or its producer, with the two below.")
@click.option("--producer-epoch", type=Number(0, 2**15 - 1), help="As describe-producers shows it.")
@click.option("--coordinator-epoch", type=Number(-INT32), help="As describe-producers shows it.")
def abort(
    topic: str,
    partition: int,
    start_offset: int | None,
    producer_id: int,
    producer_epoch: int,
    coordinator_epoch: int,
) -> None:
    """Abort a hanging transaction in one partition. One that is live is refused."""
    flags.exactly_one("--start-offset", "--producer-id")
    for flag in "--producer-epoch", "--coordinator-epoch":
        flags.needs(flag, "--producer-id")
        flags.needs("--producer-id", flag)

    producer = producer_id, producer_epoch, coordinator_epoch
    target = producer if start_offset is None else start_offset
    connecting.with_admin(
        lambda admin: hanging.abort(admin, TopicPartition(topic, partition), target)
    )


@main.command(example="kl-transactions find-hanging --broker-id 1")
@click.option("--broker-id", type=Number(), help="Search the replicas on this broker.")
@click.option("--topic", metavar="NAME", help="Search this topic.")
@click.option("--partition", type=Number(), help="Search only this partition of it.")
@click.option(
    "--max-transaction-timeout",
    type=Number(),
    default=15,
    help="Pass over transactions that were written to in the last so many minutes. Default: 15.",
)
def find_hanging(
    broker_id: int | None, topic: str | None, partition: int | None, max_transaction_timeout: int
) -> None:
    """Find transactions that are open in a partition, but that no coordinator will end."""
    flags.needs("--partition", "--topic")
    if topic is None and broker_id is None:
        raise click.UsageError("Give --topic or --broker-id, to say where to search.")

    async def search(admin: "client.Admin") -> list[tuple[TopicPartition, ProducerInfo]]:
        partitions = await hanging.partitions_to_search(admin, topic, partition, broker_id)
        silent_since = _now_ms() - max_transaction_timeout * 60_000
        return await hanging.find(admin, partitions, broker_id, silent_since)

    headings = (
        "Topic Partition ProducerId ProducerEpoch CoordinatorEpoch StartOffset LastTimestamp "
        "Duration(min)"
    )
    rows = []
    for where, each in connecting.with_admin(search):
        producer = each.id, each.epoch, each.coordinator_epoch
        minutes = (_now_ms() - each.last_timestamp) // 60_000
        rows.append([*where, *producer, each.open_from, each.last_timestamp, minutes])
    _print_table(headings, rows)


def _print_table(headings: str, rows: Iterable[Iterable[object]]) -> None:
    """This tool of Kafka's parts its padded columns by tabs, and writes None in full."""
    cells = (map(str, row) for row in rows)
    click.echo(table(dict.fromkeys(headings.split(), 0), cells, between="\t"))


def _now_ms() -> int:
    return int(time.time() * 1000)
