"""kl-storage, the counterpart of kafka-storage.sh."""

import random
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kafkalite.protocol.ids import format_id, parse_id, random_id
from kafkalite_cli.shared import flags
from kafkalite_cli.shared.command import group
from kafkalite_cli.shared.flags import F

if TYPE_CHECKING:
    from kafkalite.broker.config import BrokerConfig
    from kafkalite.store.raft.messages import Members

_FILE = click.Path(dir_okay=False, path_type=Path)
_FOUNDERS = "--standalone", "--initial-controllers", "--no-initial-controllers"
_SCRAM = re.compile(r"(SCRAM-SHA-(?:256|512))=\[(.*)\]", re.DOTALL)
_SCRAM_FIELD = re.compile(r'\s*(\w+)=(?:"([^"]*)"|([^,]*))(?:,|$)')

_config = click.option("--config", "-c", "file", type=_FILE, required=True, help="The node's file.")


def _founder_options(function: F) -> F:
    options: list[Callable[[F], F]] = [
        click.option(
            "--standalone", "-s", is_flag=True, expose_value=False, help="It is the only voter."
        ),
        click.option(
            *("--initial-controllers", "-I", "founders"),
            metavar="ID@HOST:PORT:DIRECTORY,...",
            help="The voters that found the quorum.",
        ),
        click.option(
            *("--no-initial-controllers", "-N"),
            is_flag=True,
            expose_value=False,
            help="It joins a quorum that others have founded.",
        ),
    ]
    for option in reversed(options):
        function = option(function)
    return function


@group(
    example="""
    kl-storage format --standalone --cluster-id $(kl-storage random-uuid) --config server.properties
    kl-server-start server.properties
    """
)
def main() -> None:
    """Prepare a node's data directories for KRaft mode."""


@main.command(example="kl-storage random-uuid")
def random_uuid() -> None:
    """Print a new id, for a cluster or a directory."""
    click.echo(format_id(random_id(random.SystemRandom())))


@main.command(
    name="format", example="kl-storage format -s -t $ID -c config/kraft/server.properties"
)
@_config
@click.option("--cluster-id", "-t", required=True, help="The same on every node.")
@_founder_options
@click.option(
    *("--add-scram", "-S", "users"),
    multiple=True,
    metavar="SCRAM-SHA-256=[name=NAME,password=PASSWORD]",
    help="A user that the cluster starts with. Give it to every founder. May be repeated.",
)
@click.option("--ignore-formatted", "-g", is_flag=True, help="Pass over formatted directories.")
@flags.refused(
    *("--release-version", "-r", "--feature", "-f"),
    because="the quorum's log has one format, with no versions to choose from. Leave it out.",
)
def format_(
    file: Path,
    cluster_id: str,
    founders: str | None,
    users: tuple[str, ...],
    ignore_formatted: bool,
) -> None:
    """Format the directories that FILE names. Nothing in them is ever erased."""
    import trio

    from kafkalite.broker.log.os_disk import OsDisk
    from kafkalite.broker.quorum import formatting

    if not re.fullmatch(r"[\w.=-]{1,64}", cluster_id, re.ASCII):
        raise click.UsageError(f"{cluster_id!r} is no id. Make one with: kl-storage random-uuid")
    config, disk, rng = _read(file), OsDisk(), random.SystemRandom()
    members, directory_id = _members(config, founders)
    image = formatting.first_znodes(cluster_id, _users(users))
    done = formatting.formatted_directories(disk, config, rng)
    if done and not ignore_formatted:
        raise click.ClickException(
            f"{done[0]} is already formatted. To format only the others, add --ignore-formatted."
        )
    new = trio.run(
        formatting.format_node, disk, config, cluster_id, members, image, rng, directory_id
    )
    for directory in new:
        click.echo(f"Formatted {directory} for node {config.broker_id} of cluster {cluster_id}.")
    if not new:
        click.echo("All of the log directories are already formatted.")


@main.command(example="kl-storage info -c config/kraft/server.properties")
@_config
def info(file: Path) -> None:
    """Show whose each directory is. Fails if one is not formatted."""
    from kafkalite.broker.log.os_disk import OsDisk
    from kafkalite.broker.quorum import formatting

    config, disk, rng = _read(file), OsDisk(), random.Random()
    done = formatting.formatted_directories(disk, config, rng)
    for each in formatting.load_identities(disk, config, rng):
        if each.directory not in done:
            raise formatting.not_formatted(each.directory)
        ids = f"cluster.id={each.cluster_id}, directory.id={each.directory_id}"
        click.echo(f"Found log directory {each.directory}: {{{ids}, node.id={each.broker_id}}}")


@main.command(example="kl-storage migrate --zookeeper localhost:2181 -c kraft.properties")
@click.option(
    *("--config", "-c", "files"),
    type=_FILE,
    required=True,
    multiple=True,
    help="A node's new file, with process.roles. Repeat it for each node on this machine.",
)
@click.option("--zookeeper", required=True, metavar="HOST:PORT", help="The old zookeeper.connect.")
@click.option("--zookeeper-config", type=_FILE, help="A file with ZooKeeper's login and TLS.")
@_founder_options
def migrate(
    files: tuple[Path, ...], zookeeper: str, zookeeper_config: Path | None, founders: str | None
) -> None:
    """Move a stopped cluster from ZooKeeper to KRaft mode. ZooKeeper's data stays as it is."""
    import trio

    from kafkalite.broker.log.os_disk import OsDisk
    from kafkalite.broker.metadata.zookeeper_access import read_access
    from kafkalite.broker.quorum import migration

    disk, rng = OsDisk(), random.SystemRandom()
    nodes = [(config, _members(config, founders)[0]) for config in map(_read, files)]
    if len({frozenset(members) for _, members in nodes if members}) > 1:
        raise click.UsageError(
            "These nodes would found different quorums. Name every voter in "
            "controller.quorum.voters, or in --initial-controllers."
        )
    cluster_id, image = trio.run(migration.read_cluster, zookeeper, read_access(zookeeper_config))
    for config, members in nodes:  # so that one which is refused leaves all as they were
        migration.needs_journal(disk, config, cluster_id, members, image, rng)
    for config, members in nodes:
        is_new = trio.run(migration.migrate_node, disk, config, cluster_id, members, image, rng)
        click.echo(f"Node {config.broker_id} is {'now' if is_new else 'already'} in KRaft mode.")


def _read(file: Path) -> "BrokerConfig":
    from kafkalite.broker.config import read_config

    config = read_config(str(file))
    if not config.quorum:
        raise click.ClickException(
            f"{file} has no process.roles, so it is for ZooKeeper mode, which needs no formatting. "
            "For KRaft mode, start from config/kraft/server.properties."
        )
    return config


def _members(config: "BrokerConfig", founders: str | None) -> "tuple[Members, str | None]":
    """The quorum's first members, and the id that this node's directory is to have."""
    from kafkalite.net.network import Address
    from kafkalite.store.raft.messages import Member

    quorum, flag = config.quorum, flags.at_most_one(*_FOUNDERS)
    assert quorum
    if quorum.static_voters and flag in _FOUNDERS[:2]:
        raise click.UsageError(f"controller.quorum.voters names the founders. Leave out {flag}.")
    if quorum.static_voters or not quorum.is_voter:
        return {node: Member(address) for node, address in quorum.static_voters.items()}, None
    is_alone = quorum.addresses == (quorum.advertised,)  # Kafka 3's tutorials give no flag.
    if (is_alone and not flag) or flags.exactly_one(*_FOUNDERS) == "--standalone":
        return {quorum.node_id: Member(quorum.advertised)}, None
    members, directories, texts = {}, {}, [] if founders is None else founders.split(",")
    for text in texts:
        node, _, rest = text.strip().partition("@")
        address, _, directory = rest.rpartition(":")
        try:
            members[int(node)] = Member(Address.parse(address))
            directories[int(node)] = format_id(parse_id(directory))
        except ValueError:
            problem = f"takes ID@HOST:PORT:DIRECTORY, with an id from random-uuid, not {text!r}."
            raise click.UsageError(f"--initial-controllers {problem}") from None
    if len({member.address for member in members.values()}) < len(texts):
        raise click.UsageError("--initial-controllers has an id or an address twice.")
    if members and quorum.node_id not in members:
        raise click.UsageError(f"--initial-controllers lacks this node, {quorum.node_id}.")
    return members, directories.get(quorum.node_id)


def _users(texts: tuple[str, ...]) -> dict[str, bytes]:
    """Their znodes. No message repeats the text, which holds a password."""
    from kafkalite.broker.metadata import znodes
    from kafkalite.broker.metadata.entities import user_entity
    from kafkalite.broker.security.users import check_changes, with_changes
    from kafkalite.protocol.scram import MIN_ITERATIONS, SCRAMS

    configs: dict[str, dict[str, str]] = {}
    for text in texts:
        match = _SCRAM.fullmatch(text)
        pairs = _SCRAM_FIELD.findall(match[2]) if match else []
        fields = {name: quoted or bare for name, quoted, bare in pairs}
        iterations = fields.pop("iterations", str(MIN_ITERATIONS))
        is_whole = match and not _SCRAM_FIELD.sub("", match[2]) and iterations.isdecimal()
        if not (
            match and is_whole and fields.keys() == {"name", "password"} and fields["password"]
        ):
            raise click.UsageError(
                "--add-scram takes SCRAM-SHA-256=[name=NAME,password=PASSWORD], or -512, perhaps "
                'with iterations=N. Put a password that has a comma in "quotes".'
            )
        change = SCRAMS[match[1]].upsertion(fields["name"], fields["password"], int(iterations[:6]))
        check_changes(fields["name"], [change])
        path = f"/config/{user_entity(fields['name'])}"
        configs[path] = dict(with_changes([change], configs.get(path, {})))
    return {path: znodes.encode(znodes.ConfigZnode(config=each)) for path, each in configs.items()}
