"""The rules between a producer's settings, in the words of the keys that the user gave."""

from collections.abc import Mapping
from typing import Any

import click

from kafkalite_cli.shared import client_keys, connecting
from kafkalite_cli.shared.command import warn
from kafkalite_cli.shared.entries import Entry


def producer_arguments(
    bootstrap: str | None,
    settings: Mapping[str, Entry],
    defaults: Mapping[str, Any],
    *,
    has_keys: bool = False,
) -> dict[str, Any]:
    """`defaults` must have a `linger` and a `delivery_timeout`."""
    arguments = {**defaults} | connecting.client_arguments(
        bootstrap, settings, client_keys.PRODUCER
    )
    if arguments.get("acks", "all") != "all":
        if arguments.get("idempotent"):
            raise settings["enable.idempotence"].error("needs acks=all.")
        if "transactional_id" in arguments:
            raise settings["acks"].error("must be all for transactions.")
    if "transactional_id" in arguments and arguments.get("idempotent") is False:
        raise settings["enable.idempotence"].error("must be true for transactions.")
    if "delivery.timeout.ms" not in settings and "linger.ms" in settings:
        arguments["delivery_timeout"] += arguments["linger"]
    if arguments["linger"] >= arguments["delivery_timeout"]:
        raise click.UsageError("delivery.timeout.ms must be above linger.ms.")
    if partitioner := arguments.pop("partitioner", None):
        entry = settings["partitioner.class"]
        if has_keys and not entry.value.strip().endswith("DefaultPartitioner"):
            warn(f"{entry.origin}: {entry.key} places only records without a key.")
        arguments["keyless"] = partitioner
    return arguments
