"""Where things are in ZooKeeper, and what they look like there.

All is as in Kafka, but for what is under /kafkalite, and a secret in /config/users itself (see
`entities.py`). The names of the fields here are the stored format: docs/reference/formats.md says
how one may change. ACLs are in `security/acl_znodes.py`.
"""

import contextlib
from functools import cache
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Struct, field

from kafkalite.broker.metadata.model import BrokerInfo, Config, PartitionKey, PartitionState
from kafkalite.net.network import Address
from kafkalite.protocol.ids import format_id
from kafkalite.store.interface import Node

BROKER_IDS = "/brokers/ids"
BROKER_SEQUENCE = "/brokers/seqid"
TOPICS = "/brokers/topics"
CONTROLLER = "/controller"
CONTROLLER_EPOCH = "/controller_epoch"
CLUSTER_ID = "/cluster/id"
CONFIG_CHANGES = "/config/changes"
CONFIG_CHANGE_PREFIX = f"{CONFIG_CHANGES}/config_change_"
DELETE_TOPICS = "/admin/delete_topics"
PRODUCER_ID_BLOCK = "/latest_producer_id_block"

LAYOUT = "/kafkalite"
REGISTRATIONS = "/kafkalite/registrations"
UNCLEAN_RESTARTS = "/kafkalite/unclean_restarts"
ELIGIBLE_LEADERS = "/kafkalite/eligible_leaders"
REMOVED_REPLICAS = "/kafkalite/removed_replicas"
DELETED_TOPICS = "/kafkalite/deleted_topics"

PERSISTENT_PATHS = (
    BROKER_IDS,
    BROKER_SEQUENCE,
    TOPICS,
    CONFIG_CHANGES,
    *(f"/config/{kind}" for kind in ("topics", "brokers", "clients", "users", "ips")),
    DELETE_TOPICS,
    PRODUCER_ID_BLOCK,
    REGISTRATIONS,
    UNCLEAN_RESTARTS,
    ELIGIBLE_LEADERS,
    REMOVED_REPLICAS,
    DELETED_TOPICS,
)

T = TypeVar("T")

_UNREADABLE = ValueError, msgspec.DecodeError, RecursionError


class MalformedZnode(Exception):
    pass


class NewerZnode(Exception):
    """Unlike a malformed one it is never passed over, since it would then be overwritten."""


class _Versioned(Struct):
    version: int | str


def encode(value: Struct) -> bytes:
    return msgspec.json.encode(value)


def decode(path: str, node: Node, kind: type[T]) -> T:
    try:
        value = msgspec.json.decode(node.data, type=kind)
    except _UNREADABLE as error:
        with contextlib.suppress(*_UNREADABLE):
            _check_version(path, msgspec.json.decode(node.data, type=_Versioned), kind)
        raise MalformedZnode(f"The znode {path} is malformed: {error}") from None
    _check_version(path, value, kind)
    return value


def _check_version(path: str, value: object, kind: type) -> None:
    version = str(getattr(value, "version", ""))[:9]
    if version.isdecimal() and int(version) > (known := _newest_version(kind)):
        raise NewerZnode(
            f"The znode {path} is in format {version}, and this release reads up to {known}. "
            "Upgrade kafkalite."
        )


@cache
def _newest_version(kind: type) -> int:
    """The one that is written, which is the field's default."""
    fields = msgspec.structs.fields(kind) if issubclass(kind, Struct) else ()
    return next((int(f.default) for f in fields if f.name == "version" and not f.required), 1)


def broker_path(broker_id: int) -> str:
    return f"{BROKER_IDS}/{broker_id}"


def registration_path(broker_id: int | str) -> str:
    return f"{REGISTRATIONS}/{broker_id}"


def topic_path(name: str) -> str:
    return f"{TOPICS}/{name}"


def partitions_path(name: str) -> str:
    return f"{TOPICS}/{name}/partitions"


def partition_path(key: PartitionKey) -> str:
    return f"{partitions_path(key[0])}/{key[1]}"


def state_path(key: PartitionKey) -> str:
    return f"{partition_path(key)}/state"


def note_name(topic_id: bytes, index: int) -> str:
    """Of our own znodes about a single partition."""
    return f"{format_id(topic_id)}.{index}"


def eligible_path(topic_id: bytes, index: int) -> str:
    return f"{ELIGIBLE_LEADERS}/{note_name(topic_id, index)}"


def removed_path(topic_id: bytes, index: int) -> str:
    return f"{REMOVED_REPLICAS}/{note_name(topic_id, index)}"


def config_path(entity_type: str, name: str) -> str:
    return f"/config/{entity_type}/{name}"


class BrokerZnode(Struct, kw_only=True):
    listener_security_protocol_map: dict[str, str]
    endpoints: list[str]
    rack: str | msgspec.UnsetType = msgspec.UNSET
    jmx_port: int = -1
    features: dict[str, Any] = {}
    host: str | None
    timestamp: str
    port: int
    version: int = 5

    def info(self, broker_id: int, epoch: int, boot_id: str | None = None) -> BrokerInfo:
        pairs = (endpoint.partition("://") for endpoint in self.endpoints)
        endpoints = {name: Address.parse(address) for name, _, address in pairs}
        return BrokerInfo(broker_id, epoch, endpoints, self.rack or None, boot_id=boot_id)


class ControllerZnode(Struct, kw_only=True, rename="camel"):
    version: int = 2
    brokerid: int
    timestamp: str
    kraft_controller_epoch: int = -1


class ClusterIdZnode(Struct, kw_only=True):
    version: str = "1"
    id: str


class TopicZnode(Struct, kw_only=True):
    partitions: dict[int, tuple[int, ...]]
    topic_id: str | None = None
    adding_replicas: dict[int, tuple[int, ...]] = {}
    removing_replicas: dict[int, tuple[int, ...]] = {}
    version: int = 3


_IdOrEpoch = Annotated[int, msgspec.Meta(ge=-1, lt=2**31)]  # what Kafka's protocol can carry


class StateZnode(Struct, kw_only=True):
    """The znode's own version is the partition epoch."""

    controller_epoch: int
    leader: _IdOrEpoch
    version: int = 1
    leader_epoch: _IdOrEpoch
    isr: tuple[_IdOrEpoch, ...]

    @classmethod
    def of(cls, state: PartitionState, controller_epoch: int) -> "StateZnode":
        return cls(
            controller_epoch=controller_epoch,
            leader=state.leader,
            leader_epoch=state.leader_epoch,
            isr=state.isr,
        )


class ConfigZnode(Struct, kw_only=True):
    version: int = 1
    config: Config


class ConfigChangeZnode(Struct, kw_only=True):
    version: int = 2
    entity_path: str


class ProducerIdBlockZnode(Struct, kw_only=True):
    version: int = 1
    broker: int
    block_start: str
    block_end: str  # inclusive


class LayoutZnode(Struct, kw_only=True):
    """Empty so far. A release that changes any znode's format raises this, to keep others out."""

    version: int = 1


class RegistrationZnode(Struct, kw_only=True):
    """Outlives the broker. Each registration raises its version, which every eviction checks."""

    version: int = 1
    host: str  # since a copy of a directory would have the same id
    directories: dict[str, str | None]  # each path's directory id, or None if it was offline
    start_count: int  # a directory that counts fewer is an old copy
    departed: dict[str, int] = {}  # the ids of earlier directories, and their last start counts
    evicted_alive: bool  # peers have taken this process for dead once, so they may not again
    has_authorizer: bool = True  # a record without this field must not keep ACLs from being added
    boot_id: str | None = None  # brokers with the same one would lose power together


class UncleanRestartZnode(Struct, kw_only=True):
    """Any of the broker's logs may have lost data, but for these."""

    version: int = 1
    intact: dict[str, list[int]]  # partitions, by their topic's id


class EligibleZnode(Struct, kw_only=True):
    version: int = 1
    partition_epoch: int  # of the state that it belongs to
    replicas: tuple[int, ...]
    last_known_eligible: tuple[int, ...] = field(name="suspects")


class RemovedZnode(Struct, kw_only=True):
    """Stands until each of these brokers has removed its log of a partition that has moved."""

    version: int = 1
    brokers: tuple[int, ...]


class DeletedTopicZnode(Struct, kw_only=True):
    """Stands until each of these brokers has removed its logs."""

    version: int = 1
    name: str
    brokers: tuple[int, ...]
