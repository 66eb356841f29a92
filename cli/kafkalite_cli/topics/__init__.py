"""kl-topics, the counterpart of kafka-topics.sh."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import click

from kafkalite import client
from kafkalite.client import BrokerError, KafkaError
from kafkalite.client._options import parse_bootstrap
from kafkalite_cli.shared import client_keys, connecting, entries, flags
from kafkalite_cli.shared.command import command, fail_if_any, warn
from kafkalite_cli.shared.flags import Number
from kafkalite_cli.shared.output import print_json
from kafkalite_cli.shared.partitions import no_topic
from kafkalite_cli.topics.description import (
    PARTITION_FILTERS,
    Moves,
    heading,
    partition_lines,
    summarise,
)

_ACTIONS = {
    "--create": (
        "--partitions",
        "--replication-factor",
        "--replica-assignment",
        "--config",
        "--if-not-exists",
    ),
    "--list": ("--exclude-internal", "--json"),
    "--describe": (
        *PARTITION_FILTERS,
        "--topics-with-overrides",
        "--topic-id",
        "--if-exists",
        "--exclude-internal",
        "--json",
    ),
    "--alter": (
        "--partitions",
        "--replica-assignment",
        "--replication-factor",
        "--throttle",
        "--if-exists",
    ),
    "--delete": ("--if-exists",),
}
_CONTROLLER_TIMEOUT = 5.0  # seconds


@dataclass
class _Request:
    topic: str | None
    topic_id: str | None
    partitions: int | None
    replication_factor: int | None
    replica_assignment: list[list[int]] | None
    throttle: int | None
    config: tuple[str, ...]
    if_exists: bool
    if_not_exists: bool
    exclude_internal: bool
    as_json: bool


def _assignment(
    ctx: click.Context, param: click.Parameter, text: str | None
) -> list[list[int]] | None:
    if text is None:
        return None
    try:
        return [[Number()(broker) for broker in part.split(":")] for part in text.split(",")]
    except click.BadParameter:
        raise click.BadParameter(f"give broker ids as in 0:1,1:2,2:0, not {text!r}.") from None


@command(
    example="""
    kl-topics --create --topic first_topic --partitions 3 --replication-factor 3
    kl-topics --describe --topic first_topic
    """
)
@connecting.bootstrap_option()
@flags.switch("--create", "Create a topic.")
@flags.switch("--list", "Print the topics' names.")
@flags.switch("--describe", "Print each partition's leader, replicas and in-sync replicas.")
@flags.switch("--alter", "Add partitions, which moves keys, or change the replication factor.")
@flags.switch("--delete", "Delete topics, with their records.")
@click.option("--topic", metavar="NAME", help="A regular expression, except with --create.")
@click.option("--topic-id", metavar="ID", help="The topic to describe, by its id.")
@click.option("--partitions", type=Number(1), help="How many in all. Default: the broker's.")
@click.option("--replication-factor", type=Number(1, 2**15 - 1), help="Default: the broker's.")
@click.option(
    "--replica-assignment",
    metavar="0:1,1:2",
    callback=_assignment,
    help="The brokers of each partition, the preferred leader first.",
)
@click.option(
    "--throttle",
    type=Number(1, flags.INT64),
    help="Bytes a second for each broker, as --alter copies new replicas.",
)
@flags.pairs("--config", "config", "A setting of the new topic.")
@click.option("--if-exists", is_flag=True, help="Succeed if no topic matches.")
@click.option("--if-not-exists", is_flag=True, help="Succeed if the topic is there already.")
@click.option("--exclude-internal", is_flag=True, help="Leave out topics like __consumer_offsets.")
@flags.switch("--topics-with-overrides", "Only topics with non-default settings.")
@flags.switch("--under-replicated-partitions", "Only partitions with a replica out of sync.")
@flags.switch("--unavailable-partitions", "Only partitions without a leader.")
@flags.switch("--under-min-isr-partitions", "Only partitions below min.insync.replicas.")
@flags.switch("--at-min-isr-partitions", "Only partitions at exactly min.insync.replicas.")
@flags.json_option
@connecting.config_option()
@flags.refused(
    "--delete-config", because="use kl-configs --alter --topic NAME --delete-config KEY."
)
@flags.refused("--partition-size-limit-per-response", because="all partitions come in one answer.")
def main(**options: Any) -> None:
    """Create, list, describe, change and delete topics."""
    request = _Request(**options)
    action = _check_flags()
    if not request.topic and action not in ("--list", "--describe"):
        request.topic = flags.ask_for("--topic")
    if action == "--list" and not flags.given("--command-config") and _list_quickly(request):
        return
    work = {
        "--create": _create,
        "--list": _list,
        "--describe": _describe,
        "--alter": _grow if request.partitions else _change_replication_factor,
        "--delete": _delete,
    }[action]
    try:
        connecting.with_admin(lambda admin: work(admin, request))
    except KafkaError as error:
        raise _failure(str(error)) from None


def _check_flags() -> str:
    if len(flags.given("--alter", "--config")) == 2:
        raise click.UsageError(
            "Change a topic's settings with kl-configs --alter --topic NAME --add-config KEY=VALUE."
        )
    action = flags.choose(_ACTIONS)
    if action == "--alter":
        flags.exactly_one("--partitions", "--replication-factor")
        flags.needs("--replica-assignment", "--partitions")
        flags.needs("--throttle", "--replication-factor")
    flags.at_most_one("--topic", "--topic-id")
    for flag in PARTITION_FILTERS:
        flags.at_most_one("--topics-with-overrides", flag)
    if action == "--create":
        flags.at_most_one("--replica-assignment", "--partitions")
        flags.at_most_one("--replica-assignment", "--replication-factor")
    return action


async def _create(admin: "client.Admin", request: _Request) -> None:
    assert request.topic
    configs = entries.from_flag("--config", request.config)
    try:
        await admin.create_topic(
            request.topic,
            partitions=request.partitions,
            replication_factor=request.replication_factor,
            assignment=request.replica_assignment,
            configs={key: entry.value.strip() for key, entry in configs.items()},
        )
    except BrokerError as error:
        if not (request.if_not_exists and error.code == "TOPIC_ALREADY_EXISTS"):
            raise
    else:
        click.echo(f"Created topic {request.topic}.")


def _list_quickly(request: _Request) -> bool:
    """Without the client, whose import takes longer than all the rest: scripts call this in loops.

    Returns False after any trouble at all. The client then retries, and explains what is wrong.
    """
    from kafkalite.net.blocking_metadata import request_metadata
    from kafkalite.protocol.messages.metadata import MetadataRequest

    address = parse_bootstrap(connecting.arguments(client_keys.ADMIN)["bootstrap"])[0]
    response = request_metadata(address, MetadataRequest(None, False), "kafkalite", timeout_s=0.25)
    if not (response and response.brokers):  # A broker that is starting knows of nothing yet.
        return False
    topics = (t for t in response.topics if not (request.exclude_internal and t.is_internal))
    _print_names(sorted(topic.name or "" for topic in topics), request)
    return True


async def _list(admin: "client.Admin", request: _Request) -> None:
    _print_names(await admin.list_topics(include_internal=not request.exclude_internal), request)


def _print_names(names: list[str], request: _Request) -> None:
    if request.topic:
        names = list(filter(flags.TopicFilter(request.topic).matches, names))
    if request.as_json:
        print_json(names)
    elif names:
        click.echo("\n".join(names))


async def _describe(admin: "client.Admin", request: _Request) -> None:
    topics = await _matching(admin, request)
    configs = await admin.describe_configs("topic", [topic.name for topic in topics])
    moves, filters = await _moves(admin, topics), flags.given(*PARTITION_FILTERS)
    summaries = [summarise(topic, configs[topic.name], moves, filters) for topic in topics]
    if filters:
        summaries = [summary for summary in summaries if summary["partitions"]]
    if only_overrides := flags.given("--topics-with-overrides"):
        summaries = [summary for summary in summaries if summary["configs"]]
    if request.as_json:
        print_json(summaries)
        return
    for summary in summaries:
        if not filters:
            click.echo(heading(summary))
        if not only_overrides:
            click.echo("\n".join(partition_lines(summary)))


async def _moves(admin: "client.Admin", topics: list["client.TopicInfo"]) -> Moves:
    """Only the controller knows them, and a description is wanted most when that is in trouble."""
    import trio

    if all(len(p.isr) == len(p.replicas) for topic in topics for p in topic.partitions):
        return {}  # A move ends once its replicas are in sync.
    with trio.move_on_after(_CONTROLLER_TIMEOUT):
        try:
            return await admin.list_reassignments()
        except KafkaError as error:
            if isinstance(error, BrokerError) and error.code == "CLUSTER_AUTHORIZATION_FAILED":
                return {}  # The right to describe a topic is enough for the rest.
    warn("The controller did not say which partitions are being moved.")
    return {}


async def _change_replication_factor(admin: "client.Admin", request: _Request) -> None:
    from kafkalite_cli.reassign_partitions import replication_factor

    assert request.replication_factor
    if names := [topic.name for topic in await _matching(admin, request)]:
        await replication_factor.change(admin, names, request.replication_factor, request.throttle)


async def _grow(admin: "client.Admin", request: _Request) -> None:
    assert request.partitions
    placement = request.replica_assignment
    if placement and len(placement) != request.partitions:
        raise click.UsageError("--replica-assignment must list every partition, old and new.")
    topics = await _matching(admin, request)
    compacted = await _compacted(admin, topics)

    async def grow(topic: "client.TopicInfo") -> None:
        assert request.partitions
        added = placement and placement[len(topic.partitions) :]
        await admin.grow_topic(topic.name, partitions=request.partitions, assignment=added)
        if topic.name in compacted:
            warn(
                f"Topic {topic.name!r} is compacted, and many of its keys now map to other "
                "partitions. Their old values stay where they are, and no later record or "
                "tombstone will replace them. To avoid that, copy the records to a new topic."
            )

    await _for_each(topics, grow)


async def _compacted(admin: "client.Admin", topics: list["client.TopicInfo"]) -> set[str]:
    try:
        configs = await admin.describe_configs("topic", [topic.name for topic in topics])
    except BrokerError as error:
        if error.code != "TOPIC_AUTHORIZATION_FAILED":
            raise
        warn("You may not read the topic's settings. If it is compacted, its keys will move.")
        return set()
    return {name for name, c in configs.items() if "compact" in (c["cleanup.policy"].value or "")}


async def _delete(admin: "client.Admin", request: _Request) -> None:
    await _for_each(await _matching(admin, request), lambda topic: admin.delete_topic(topic.name))


async def _for_each(
    topics: list["client.TopicInfo"], change: Callable[["client.TopicInfo"], Awaitable[None]]
) -> None:
    """One topic's refusal does not stop the others."""
    problems = []
    for topic in topics:
        try:
            await change(topic)
        except BrokerError as error:
            problems.append(_failure(str(error)).message)
    fail_if_any(problems)


async def _matching(admin: "client.Admin", request: _Request) -> list["client.TopicInfo"]:
    topics = await admin.describe_topics()
    wanted = flags.TopicFilter(request.topic or ".*")
    if (missing := wanted.missing(topic.name for topic in topics)) and not request.if_exists:
        raise _failure(no_topic(missing[0]))
    if request.exclude_internal:
        topics = [topic for topic in topics if not topic.is_internal]
    if request.topic_id:
        topics = [topic for topic in topics if topic.id == request.topic_id]
    topics = [topic for topic in topics if wanted.matches(topic.name)]
    if not (topics or request.if_exists) and (named := request.topic_id or request.topic):
        raise _failure(no_topic(named))
    return topics


def _failure(message: str) -> click.ClickException:
    return click.ClickException(f"Error while executing topic command : {message}")
