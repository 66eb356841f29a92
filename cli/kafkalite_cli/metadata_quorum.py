"""kl-metadata-quorum, the counterpart of kafka-metadata-quorum.sh."""

import json
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.ids import NO_ID, format_id, parse_id
from kafkalite_cli.shared import client_keys, connecting, flags, one_server, output
from kafkalite_cli.shared.command import group

if TYPE_CHECKING:
    from kafkalite.protocol.messages.describe_quorum import (
        DescribeQuorumResponse,
        PartitionData,
        ReplicaState,
    )

_ADDITION_TIMEOUT_MS = 30_000


@group(example="kl-metadata-quorum --bootstrap-server localhost:9092 describe --status")
@one_server.server_options
@click.pass_context
def main(ctx: click.Context) -> None:
    """Show and change the voters of a cluster in KRaft mode."""
    ctx.obj = flags.at_most_one("--bootstrap-server", "--bootstrap-controller")


def _check(code: int, message: str | None) -> None:
    if code:
        raise click.ClickException(message or ErrorCode.from_wire(code).description)


@main.command(example="kl-metadata-quorum describe --replication --human-readable")
@flags.switch("--status", "A summary: the leader, its term and the members.")
@flags.switch("--replication", "How far each member has got.")
@click.option("--human-readable", is_flag=True, help="Give times as ages.")
def describe(human_readable: bool) -> None:
    """Ask the quorum's leader."""
    from kafkalite.protocol.messages import describe_quorum as messages

    action = flags.choose({"--status": (), "--replication": ("--human-readable",)})
    arguments = connecting.arguments(client_keys.ADMIN)
    topic = messages.QuorumTopic(messages.METADATA_TOPIC, [messages.QuorumPartition(0)])
    request = messages.DescribeQuorumRequest([topic])
    answer = one_server.ask(arguments, messages.DESCRIBE_QUORUM, request)
    _check(answer.error_code, answer.error_message)
    log = answer.topics[0].partitions[0]
    _check(log.error_code, log.error_message)
    if action == "--replication":
        _show_replication(log, human_readable)
        return
    from kafkalite.protocol.messages import describe_cluster

    is_controller = click.get_current_context().obj == "--bootstrap-controller"
    which = describe_cluster.DescribeClusterRequest(False, 2 if is_controller else 1)
    cluster = one_server.ask(arguments, describe_cluster.DESCRIBE_CLUSTER, which)
    _check(cluster.error_code, cluster.error_message)
    _show_status(cluster.cluster_id, answer, log)


def _leader_of(log: "PartitionData") -> "ReplicaState":
    """One that is removing itself is no longer listed, so the longest log stands for it."""
    return max(log.current_voters, key=lambda r: (r.replica_id == log.leader_id, r.log_end_offset))


def _show_status(cluster_id: str, answer: "DescribeQuorumResponse", log: "PartitionData") -> None:
    endpoints = {
        node.node_id: [f"{each.name}://{each.host}:{each.port}" for each in node.listeners]
        for node in answer.nodes
    }

    def listed(replicas: "list[ReplicaState]") -> str:
        members: list[dict[str, object]] = [{"id": each.replica_id} for each in replicas]
        for member, each in zip(members, replicas, strict=True):
            if each.replica_directory_id != NO_ID:
                member["directoryId"] = format_id(each.replica_directory_id)
            if each.replica_id in endpoints:
                member["endpoints"] = endpoints[each.replica_id]
        return json.dumps(members)

    leader = _leader_of(log)
    last = min(log.current_voters, key=lambda each: (each.log_end_offset, each is not leader))
    behind_ms = leader.last_caught_up_timestamp - last.last_caught_up_timestamp
    for name, value in {
        "ClusterId": cluster_id,
        "LeaderId": log.leader_id,
        "LeaderEpoch": log.leader_epoch,
        "HighWatermark": log.high_watermark,
        "MaxFollowerLag": leader.log_end_offset - last.log_end_offset,
        "MaxFollowerLagTimeMs": -1 if last.last_caught_up_timestamp < 0 else behind_ms,
        "CurrentVoters": listed(log.current_voters),
        "CurrentObservers": listed(log.observers),
    }.items():
        click.echo(f"{name + ':':<24}{value}")


def _show_replication(log: "PartitionData", human_readable: bool) -> None:
    def shown(timestamp: int) -> object:
        age = max(time.time_ns() // 1_000_000 - timestamp, 0)
        return f"{age} ms ago" if human_readable and timestamp >= 0 else timestamp

    leader = _leader_of(log)
    roles = [(each, "Leader" if each is leader else "Follower") for each in log.current_voters]
    roles = sorted(roles, key=lambda pair: pair[0] is not leader)
    rows = [
        (
            *(each.replica_id, format_id(each.replica_directory_id), each.log_end_offset),
            leader.log_end_offset - each.log_end_offset,
            *(shown(each.last_fetch_timestamp), shown(each.last_caught_up_timestamp), role),
        )
        for each, role in [*roles, *((each, "Observer") for each in log.observers)]
    ]
    headings = "NodeId DirectoryId LogEndOffset Lag LastFetchTimestamp LastCaughtUpTimestamp Status"
    click.echo(output.table(dict.fromkeys(headings.split(), 0), rows, "\t"))


@main.command(example="kl-metadata-quorum --command-config controller.properties add-controller")
@click.option("--dry-run", is_flag=True, help="Only say what would be added.")
@click.pass_context
def add_controller(ctx: click.Context, dry_run: bool) -> None:
    """Make a voter of a running controller. --command-config is that controller's own file."""
    import random

    import trio

    from kafkalite.broker.config import read_config
    from kafkalite.broker.log.os_disk import OsDisk
    from kafkalite.broker.quorum.formatting import load_identities, not_formatted
    from kafkalite.client._options import parse_bootstrap
    from kafkalite.net.peer import Dialer
    from kafkalite.net.tcp import TcpNetwork
    from kafkalite.protocol.messages import add_raft_voter as messages
    from kafkalite.protocol.messages.describe_quorum import Listener
    from kafkalite.store.raft.admin import add_voter
    from kafkalite.store.raft.link import QuorumClient

    file: Path | None = connecting.config_file()
    config = read_config(str(file)) if file else None
    if not (config and (quorum := config.quorum) and quorum.is_voter):
        raise click.UsageError("Give the new controller's own file, as --command-config FILE.")
    identity = load_identities(OsDisk(), config, random.Random())[0]
    if not (identity.is_kraft and (cluster_id := identity.cluster_id)):
        raise not_formatted(identity.directory)
    listener = Listener(quorum.listener_name, *quorum.advertised)
    own = quorum.node_id, parse_id(identity.directory_id), [listener]
    request = messages.AddRaftVoterRequest(cluster_id, _ADDITION_TIMEOUT_MS, *own)
    given = connecting.flag_settings().get("bootstrap.servers")

    async def ask_with_own_login() -> messages.AddRaftVoterResponse:
        dialer = Dialer(TcpNetwork(), cluster_id, quorum.listener_name, quorum.credentials)
        addresses = parse_bootstrap(given.value) if given else quorum.addresses
        async with trio.open_nursery() as nursery:
            return await add_voter(QuorumClient(dialer, addresses, -1, nursery), request)

    if not dry_run:
        if not (given and ctx.obj == "--bootstrap-server"):
            answer = trio.run(ask_with_own_login)
        elif quorum.credentials:
            raise click.UsageError(
                "That file has no login for brokers. Use --bootstrap-controller."
            )
        else:
            answer = one_server.ask({"bootstrap": given.value}, messages.ADD_RAFT_VOTER, request)
        _check(answer.error_code, answer.error_message)
    click.echo(
        f"{'DRY RUN of adding' if dry_run else 'Added'} controller {quorum.node_id} with directory "
        f"id {identity.directory_id} and endpoints: {listener.name}://{quorum.advertised}"
    )


@main.command(example="kl-metadata-quorum remove-controller -i 3 -d b8tRS7h4TJ2Vt43Dp85v2A")
@click.option("--controller-id", "-i", type=flags.Number(), required=True, help="Its node.id.")
@click.option("--controller-directory-id", "-d", required=True, help="As describe shows it.")
@click.option("--dry-run", is_flag=True, help="Only say what would be removed.")
def remove_controller(controller_id: int, controller_directory_id: str, dry_run: bool) -> None:
    """Take a voter out of the quorum. It is refused if those left would have no majority."""
    from kafkalite.protocol.messages import remove_raft_voter as messages

    try:
        directory = parse_id(controller_directory_id)
    except ValueError as error:
        raise click.UsageError(f"--controller-directory-id {error}.") from None
    if not dry_run:
        request = messages.RemoveRaftVoterRequest(None, controller_id, directory)
        arguments = connecting.arguments(client_keys.ADMIN)
        answer = one_server.ask(arguments, messages.REMOVE_RAFT_VOTER, request)
        _check(answer.error_code, answer.error_message)
    click.echo(
        f"{'DRY RUN of removing' if dry_run else 'Removed'} KRaft controller {controller_id} "
        f"with directory id {controller_directory_id}"
    )
