"""Preparing a node's directories for KRaft mode, and reading back whose they are."""

import random

import msgspec

from kafkalite.broker.config import BrokerConfig
from kafkalite.broker.log.broker_checkpoint import STATE_FILE
from kafkalite.broker.log.disk import Disk
from kafkalite.broker.log.identity import DirectoryIdentity, common_owner
from kafkalite.broker.log.state_file import UnusableData
from kafkalite.broker.metadata import znodes
from kafkalite.broker.quorum.storage import JournalFile, journal_path
from kafkalite.protocol.ids import format_id, random_id
from kafkalite.store.interface import Create
from kafkalite.store.raft.journal import Journal
from kafkalite.store.raft.messages import Members, Snapshot
from kafkalite.store.raft.state import Found
from kafkalite.store.raft.wire import directory_of
from kafkalite.store.tree import Tree, TreeImage


def directories_of(config: BrokerConfig) -> list[str]:
    """The quorum's comes first."""
    assert config.quorum
    quorum = config.quorum
    own = [quorum.directory] if quorum.is_voter else []
    return list(dict.fromkeys([*own, *(config.log_dirs if quorum.is_broker else ())]))


def load_identities(
    disk: Disk, config: BrokerConfig, rng: random.Random
) -> list[DirectoryIdentity]:
    found = [DirectoryIdentity(disk, p, format_id(random_id(rng))) for p in directories_of(config)]
    for identity in found:
        identity.load()
    return found


def _own_identities(
    disk: Disk, config: BrokerConfig, rng: random.Random
) -> list[DirectoryIdentity]:
    """Raises if one is of the other mode, or of another node."""
    found = load_identities(disk, config, rng)
    for identity in found:
        identity.require_mode(is_kraft=True)
    common_owner(found, config.broker_id)
    return found


def formatted_directories(disk: Disk, config: BrokerConfig, rng: random.Random) -> list[str]:
    assert config.quorum
    paths = [each.directory for each in _own_identities(disk, config, rng) if each.is_stored]
    if config.quorum.is_voter and not disk.exists(journal_path(config.quorum.directory)):
        return [path for path in paths if path != config.quorum.directory]
    return paths


def read_cluster_id(disk: Disk, config: BrokerConfig) -> str:
    """One formatted directory is enough. A broker decides for itself what to do with the rest."""
    for path in directories_of(config):
        identity = DirectoryIdentity(disk, path, "")
        try:
            identity.load()
        except OSError:
            continue
        identity.require_mode(is_kraft=True)
        if cluster_id := common_owner([identity], config.broker_id)[1]:
            return cluster_id
    raise not_formatted(directories_of(config)[0])


def not_formatted(directory: str) -> UnusableData:
    return UnusableData(
        f"The data directory {directory} is not formatted. If its disk is mounted, run: "
        "kl-storage format --cluster-id ID --config FILE"
    )


def first_znodes(cluster_id: str, data: dict[str, bytes]) -> TreeImage:
    data = data | {znodes.CLUSTER_ID: znodes.encode(znodes.ClusterIdZnode(id=cluster_id))}
    paths = {path[:end] for path in data for end, letter in enumerate(f"{path}/") if letter == "/"}
    tree = Tree()
    tree.apply(tuple(Create(path, data.get(path, b"")) for path in sorted(paths - {""})), 0)
    return tree.image()


async def format_node(
    disk: Disk,
    config: BrokerConfig,
    cluster_id: str,
    members: Members,
    image: TreeImage,
    rng: random.Random,
    directory_id: str | None = None,
) -> list[str]:
    """Formats what is not formatted yet, and returns those directories."""
    assert config.quorum
    identities = _own_identities(disk, config, rng)
    for identity in identities:
        if identity.cluster_id not in (None, cluster_id):
            raise UnusableData(
                f"The data directory {identity.directory} is of cluster {identity.cluster_id}, "
                f"not {cluster_id}. Give that id, or use an empty directory."
            )
    done = [identity.directory for identity in identities if not identity.is_stored]
    if directory_id and not identities[0].is_stored:
        identities[0].directory_id = directory_id
    if config.quorum.is_voter:
        if not disk.exists(journal_path(config.quorum.directory)):
            members = _founders(disk, config, identities[0], members)
            await write_journal(disk, config, identities[0], cluster_id, members, image, rng)
            done = list(dict.fromkeys([config.quorum.directory, *done]))
        elif not identities[0].is_stored:
            adopt_journal(disk, config, identities[0], cluster_id, rng)
    for identity in identities:
        disk.make_directory(identity.directory)
        await identity.store(config.quorum.node_id, cluster_id)
    return done


def _founders(
    disk: Disk, config: BrokerConfig, identity: DirectoryIdentity, members: Members
) -> Members:
    """A node that has lost its log may only join, or an empty cluster could be founded over it."""
    has_run = any(
        name.startswith(STATE_FILE)
        for path in config.log_dirs
        if disk.exists(path)
        for name in disk.names(path)
    )
    if not (has_run or identity.is_stored):
        return members
    if len(members) == 1:
        raise lost_journal(identity.directory)
    return {}


def lost_journal(directory: str) -> UnusableData:
    return UnusableData(
        f"{journal_path(directory)} is missing, and with it all that is known of the topics. "
        "Mount or restore it. A new cluster needs empty directories."
    )


def adopt_journal(
    disk: Disk,
    config: BrokerConfig,
    identity: DirectoryIdentity,
    cluster_id: str,
    rng: random.Random,
) -> None:
    """The journal is written first, so a run that was cut short has chosen the ids there."""
    assert config.quorum
    journal = JournalFile(disk, identity.directory, rng).load_own(cluster_id, config.quorum.node_id)
    identity.directory_id = directory_of(journal)


async def write_journal(
    disk: Disk,
    config: BrokerConfig,
    identity: DirectoryIdentity,
    cluster_id: str,
    members: Members,
    image: TreeImage,
    rng: random.Random,
    migrated_zxid: int = 0,
) -> None:
    assert config.quorum
    incarnation = f"{identity.directory_id}/{format_id(random_id(rng))}"
    journal = Journal(cluster_id, config.quorum.node_id, incarnation, Snapshot(members=members))
    journal.founding = msgspec.msgpack.encode(Found(image))
    journal.migrated_zxid = migrated_zxid
    disk.make_directory(identity.directory)
    disk.make_private(identity.directory)
    await JournalFile(disk, identity.directory, rng).replace(journal)
