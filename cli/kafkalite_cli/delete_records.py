"""kl-delete-records, the counterpart of kafka-delete-records.sh."""

from pathlib import Path

import click

from kafkalite import client
from kafkalite.client import KafkaError, TopicPartition
from kafkalite_cli.shared import connecting
from kafkalite_cli.shared.command import command, fail_if_any
from kafkalite_cli.shared.connecting import FILE
from kafkalite_cli.shared.flags import INT64
from kafkalite_cli.shared.partition_files import read_entries, read_number
from kafkalite_cli.shared.partitions import leaders, no_leader


@command(
    example="""
    echo '{"partitions": [{"topic": "first_topic", "partition": 0, "offset": 2}]}' > offsets.json
    kl-delete-records --offset-json-file offsets.json
    """
)
@connecting.bootstrap_option()
@click.option(
    "--offset-json-file",
    required=True,
    type=FILE,
    help="The first offset to keep in each partition. -1 keeps nothing.",
)
@connecting.config_option()
def main(offset_json_file: Path) -> None:
    """Delete the oldest records of partitions."""
    offsets = read_offsets(offset_json_file)

    async def delete(admin: "client.Admin") -> None:
        click.echo("Executing records delete operation")
        # Results wait, because a closed pipe must not leave the work half done.
        results, failed = ["Records delete operation completed:"], []
        # Asked once, or each partition that is out of reach would take its own timeout.
        known = leaders(await admin.describe_topics())
        for partition, offset in offsets.items():
            try:
                if partition not in known:
                    raise click.ClickException(
                        f"{partition} does not exist, or you may not describe it."
                    )
                if known[partition] is None:
                    raise click.ClickException(no_leader(partition))
                first = await admin.delete_records(
                    partition, before="latest" if offset == -1 else offset
                )
                results.append(f"partition: {partition}\tlow_watermark: {first}")
            except (KafkaError, click.ClickException) as error:
                results.append(f"partition: {partition}\terror: {error}")
                failed.append(str(error))
        click.echo("\n".join(results))
        fail_if_any(failed)

    connecting.with_admin(delete)


def read_offsets(path: Path) -> dict[TopicPartition, int]:
    entries = read_entries(path, '{"topic": "T", "partition": 0, "offset": 100}')
    return {
        partition: read_number(f"{path}, {partition}", "offset", entry.get("offset"), -1, INT64)
        for partition, entry in entries.items()
    }
