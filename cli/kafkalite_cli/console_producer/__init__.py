"""kl-console-producer, the counterpart of kafka-console-producer.sh."""

from pathlib import Path
from typing import Any

import click

from kafkalite import client
from kafkalite_cli.console_producer.lines import LineParser
from kafkalite_cli.shared import connecting, entries, flags
from kafkalite_cli.shared.client_keys import producer_arguments
from kafkalite_cli.shared.command import command
from kafkalite_cli.shared.connecting import FILE, setting_option
from kafkalite_cli.shared.schemas import WriterProperties
from kafkalite_cli.shared.signals import run_until_signalled

_DEFAULTS: dict[str, Any] = {
    "client_id": "console-producer",
    "batch_size": 256 * 1024,  # A broker's work goes by batches more than by bytes.
    "keyless": "round-robin",
    "delivery_timeout": 30.0,  # outlasts a failover, without keeping a person waiting for minutes
}
_READERS: dict[str, Any] = {
    "LineMessageReader": None,
    "AvroMessageReader": "AVRO",
    "JsonSchemaMessageReader": "JSON",
    "ProtobufMessageReader": "PROTOBUF",
}


@command(
    example="""
    kl-console-producer --topic first_topic
    kl-console-producer --topic prices --property parse.key=true --property key.separator=: < file
    """
)
@connecting.bootstrap_option("--broker-list")
@click.option("--topic", metavar="NAME", help="The topic to write to.")
@flags.pairs(
    "--property",
    "properties",
    "How to read a line: parse.key, key.separator, parse.headers, headers.delimiter, "
    "headers.separator, headers.key.separator, null.marker, ignore.error. To write JSON lines "
    "by a schema: schema.registry.url, value.schema, value.schema.file, value.schema.id, and the "
    "same for key.",
)
@click.option("--reader-config", type=FILE, help="A file of --property keys.")
@click.option("--line-reader", metavar="CLASS", help=f"One of {', '.join(_READERS)}.")
@click.option("--sync", is_flag=True, help="Wait for each record's acknowledgement.")
@setting_option(
    "compression.type",
    "--compression-codec",
    is_flag=False,
    flag_value="gzip",
    metavar="[CODEC]",
    help="none, gzip, snappy, lz4 or zstd. Alone, it means gzip.",
)
@setting_option(
    "acks", "--request-required-acks", metavar="ACKS", help="0, 1 or all (the default)."
)
@setting_option(
    "linger.ms", "--timeout", metavar="MS", help="How long a record waits for others to join it."
)
@setting_option(
    "batch.size",
    "--batch-size",
    "--max-partition-memory-bytes",
    metavar="BYTES",
    help="Of a batch.",
)
@setting_option(
    "buffer.memory",
    "--max-memory-bytes",
    metavar="BYTES",
    help="Of all the records waiting to be sent.",
)
@setting_option(
    "request.timeout.ms",
    "--request-timeout-ms",
    metavar="MS",
    help="How long to wait for a broker's answer.",
)
@setting_option(
    "max.block.ms",
    "--max-block-ms",
    metavar="MS",
    help="How long to wait for the cluster and topic.",
)
@flags.pairs("--producer-property", "producer_properties", "A client setting, by its Java key.")
@connecting.config_option("--producer.config")
@flags.refused(
    "--message-send-max-retries",
    "--retry-backoff-ms",
    because="sends are retried until a deadline. Set --producer-property delivery.timeout.ms=MS.",
)
@flags.refused("--metadata-expiry-ms", because="metadata is refreshed every few seconds.")
@flags.refused("--socket-buffer-size", because="the operating system sizes the socket's buffers.")
def main(
    topic: str | None,
    properties: tuple[str, ...],
    reader_config: Path | None,
    line_reader: str | None,
    sync: bool,
    producer_properties: tuple[str, ...],
) -> None:
    """Write each line of standard input to a topic, as one record."""
    from kafkalite_cli.console_producer.producing import produce

    layout = entries.from_layout_file(reader_config) | entries.from_flag("--property", properties)
    reader = entries.Entry("the class", line_reader or "LineMessageReader", "--line-reader")
    with_schemas = WriterProperties(layout, reader.read(entries.java_class(_READERS)))
    parser = LineParser(layout)
    settings = connecting.file_settings()
    settings |= entries.from_flag("--producer-property", producer_properties)
    settings |= connecting.flag_settings()
    # With --sync, no other record is coming to join a batch.
    defaults = _DEFAULTS | {"linger": 0 if sync else 0.005}
    arguments = producer_arguments(settings, defaults, has_keys=parser.has_key)

    name = topic or flags.ask_for("--topic")
    if with_schemas.is_used:
        parser.use_codecs(*with_schemas.codecs(name, parser.has_key))
    run_until_signalled(lambda: produce(client.Producer(**arguments), name, parser, sync))
