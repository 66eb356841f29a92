"""Moving a stopped node from ZooKeeper mode. ZooKeeper is only read."""

import contextlib
import itertools
import random
from collections.abc import Mapping

from kafkalite.broker.config import BrokerConfig
from kafkalite.broker.log.disk import Disk
from kafkalite.broker.log.identity import DirectoryIdentity, common_owner
from kafkalite.broker.log.state_file import UnusableData
from kafkalite.broker.metadata import znodes
from kafkalite.broker.quorum.formatting import (
    adopt_journal,
    load_identities,
    lost_journal,
    write_journal,
)
from kafkalite.broker.quorum.storage import LOCK_FILE, JournalFile
from kafkalite.broker.store_access import SUBTREES
from kafkalite.store.interface import Node
from kafkalite.store.raft.messages import Members
from kafkalite.store.tree import TreeImage, Znode
from kafkalite_zk.access import Access
from kafkalite_zk.client import reader

_TIMEOUT = 10.0
_KAFKAS_OWN = "/isr_change_notification"  # A takeover removes it.


async def read_cluster(connect: str, access: Access) -> tuple[str, TreeImage]:
    """The cluster's id and its znodes."""
    found: dict[str, reader.Znode] = {}
    for root in SUBTREES:
        below = await reader.read_znodes(connect, root, access, _TIMEOUT, recursive=True)
        for path, znode in sorted(below.items()):
            if not znode:
                raise UnusableData(
                    f"ZooKeeper keeps {path} from this client. Give --zookeeper-config a broker's "
                    "old file, which has its login."
                )
            found[path] = znode
    if znodes.CLUSTER_ID not in found:
        raise UnusableData(f"There is no cluster in ZooKeeper at {connect}. Check its chroot.")
    if live := [path for path, znode in found.items() if znode.stat["ephemeralOwner"]]:
        raise UnusableData(
            f"ZooKeeper has {live[0]}, so a broker is running. Stop every broker first."
        )
    if _KAFKAS_OWN in found:
        raise UnusableData("This cluster is Apache Kafka's. Run it on kafkalite's brokers first.")
    image = _as_image(found)
    node = image.znodes[znodes.CLUSTER_ID].node
    return znodes.decode(znodes.CLUSTER_ID, node, znodes.ClusterIdZnode).id, image


def _as_image(found: Mapping[str, reader.Znode]) -> TreeImage:
    """Versions and zxids carry over, since epochs are made of them."""
    image = TreeImage(0, {})
    for path, (data, stat, _) in found.items():
        node = Node(data or b"", stat["version"], stat["czxid"], stat["mzxid"], 0)
        # cversion counts both creations and deletions.
        image.znodes[path] = Znode(node, (stat["cversion"] + stat["numChildren"]) // 2)
        image.zxid = max(image.zxid, stat["mzxid"], stat["pzxid"])
    return image


def _check_node(
    disk: Disk, config: BrokerConfig, cluster_id: str, rng: random.Random
) -> list[DirectoryIdentity]:
    assert config.quorum
    identities = load_identities(disk, config, rng)
    found = common_owner(identities, config.broker_id)[1]
    if found not in (None, cluster_id):
        raise UnusableData(
            f"Node {config.broker_id}'s data is of cluster {found}, and ZooKeeper holds cluster "
            f"{cluster_id}. Check --zookeeper and log.dirs."
        )
    for identity in identities:
        holds_logs = config.quorum.is_broker and identity.directory in config.log_dirs
        if holds_logs and not identity.is_stored:
            raise UnusableData(
                f"No broker has run on {identity.directory}. Give log.dirs as it was. A new "
                "broker is formatted, and a new disk is added, after the move."
            )
    return identities


def needs_journal(
    disk: Disk,
    config: BrokerConfig,
    cluster_id: str,
    members: Members,
    image: TreeImage,
    rng: random.Random,
) -> bool:
    """Raises if the node cannot be moved. A journal is replaced only while its log is empty."""
    assert config.quorum
    identities = _check_node(disk, config, cluster_id, rng)
    file = JournalFile(disk, config.quorum.directory, rng)
    if not (config.quorum.is_voter and disk.exists(file.path)):
        if config.quorum.is_voter and any(identity.is_kraft for identity in identities):
            raise lost_journal(config.quorum.directory)
        return config.quorum.is_voter
    journal = file.load_own(cluster_id, config.quorum.node_id)
    if not (journal.entries or journal.snapshot.index):
        return (journal.migrated_zxid, journal.snapshot.members) != (image.zxid, members)
    if journal.migrated_zxid != image.zxid:
        raise UnusableData(
            f"The quorum in {file.path} has already run, and node {journal.node_id} was not moved "
            "there from what ZooKeeper now holds. It is left as it is."
        )
    return False


async def migrate_node(
    disk: Disk,
    config: BrokerConfig,
    cluster_id: str,
    members: Members,
    image: TreeImage,
    rng: random.Random,
) -> bool:
    """Returns False if it had been done already. After a crash, it can be done again."""
    assert config.quorum
    is_due = needs_journal(disk, config, cluster_id, members, image, rng)
    identities = load_identities(disk, config, rng)
    if not is_due and all(identity.is_kraft for identity in identities):
        return False
    with contextlib.ExitStack() as locks:
        for identity, name in itertools.product(identities, (".lock", LOCK_FILE)):
            disk.make_directory(identity.directory)
            try:
                locks.enter_context(disk.lock(f"{identity.directory}/{name}"))
            except BlockingIOError:
                raise UnusableData(f"A node is using {identity.directory}. Stop it.") from None
        if is_due:
            await write_journal(
                disk, config, identities[0], cluster_id, members, image, rng, image.zxid
            )
        elif config.quorum.is_voter:
            adopt_journal(disk, config, identities[0], cluster_id, rng)
        for identity in identities:
            await identity.move_to_kraft(config.quorum.node_id, cluster_id)
    return True
