"""What Kafka does and kafkalite does not. Each of these stops a start, rather than be passed over.

When one of them is built, strike its refusal from here.
"""

from collections.abc import AsyncIterator, Sequence

from kafkalite.broker.controller import reads
from kafkalite.broker.log.state_file import UnusableData
from kafkalite.broker.metadata import config_keys, znodes
from kafkalite.broker.metadata.entities import config_in
from kafkalite.broker.metadata.quotas import is_quota, quota_problem
from kafkalite.broker.metadata.settings import Settings
from kafkalite.broker.metadata.validation import check_config
from kafkalite.broker.security.unenforced_acls import unenforced_acls
from kafkalite.broker.takeover.kafka_files import FUTURE_SUFFIX
from kafkalite.protocol.errors import ApiError
from kafkalite.store.interface import Store

# In a data directory.

_METADATA_LOG = "__cluster_metadata-0"
_MIGRATING = "and kafkalite runs only Kafka's ZooKeeper mode. Revert the migration with Kafka."


def check_directory(path: str, names: Sequence[str]) -> None:
    for name in names:
        if name == _METADATA_LOG:
            raise UnusableData(f"{path}/{name} is from a migration to KRaft, {_MIGRATING}")
        if name.endswith(FUTURE_SUFFIX):
            raise UnusableData(
                f"{path}/{name} is half a log, which Kafka was moving from another of its "
                "log.dirs. Start Kafka with all of those, and let the move finish."
            )


# In ZooKeeper.

_MIGRATION = "/migration"
_REASSIGNMENT = "/admin/reassign_partitions"


async def problems_in_zookeeper(store: Store, settings: Settings) -> AsyncIterator[str]:
    if await store.get(_MIGRATION):
        yield f"The znode {_MIGRATION} shows a migration to KRaft, {_MIGRATING}"
    if not settings[config_keys.AUTHORIZER] and (acls := await unenforced_acls(store)):
        yield acls
    for find in (_reassignments, _settings, _quotas):
        async for problem in find(store):
            yield problem


async def _reassignments(store: Store) -> AsyncIterator[str]:
    remedy = "Start Kafka, and let it finish or cancel it with kafka-reassign-partitions.sh."
    if await store.get(_REASSIGNMENT):
        yield f"The znode {_REASSIGNMENT} asks for a reassignment. {remedy}"
    for name, topic in (await reads.read_all(store, znodes.TOPICS, znodes.TopicZnode)).items():
        if any(topic.adding_replicas.values()) or any(topic.removing_replicas.values()):
            yield f"A reassignment of topic {name} is under way. {remedy}"


async def _settings(store: Store) -> AsyncIterator[str]:
    served = set(await store.children(znodes.TOPICS))
    for entity_type in ("topics", "brokers"):
        for entity, config in (await _configs(store, f"/config/{entity_type}")).items():
            if entity_type == "topics" and entity not in served:
                continue
            for name, value in config.items():
                if why := _why_not(entity_type, name, value):
                    yield f"The setting {name} of {entity_type[:-1]} {entity} {why}"


def _why_not(entity_type: str, name: str, value: str) -> str | None:
    if name == "remote.storage.enable" and value.lower() != "false":
        return (
            "puts records in tiered storage, which kafkalite does not have. With Kafka running, "
            "copy them to a topic without it, and delete this one."
        )
    known = config_keys.BY_BROKER_NAME.get(name) if entity_type == "brokers" else None
    if known and not known.live:
        if not known.doc:
            return None  # it has no effect wherever it is set, like the number of threads
        return (
            "is in ZooKeeper, but kafkalite reads it only from the broker's file. Set it there, "
            "and delete it with kafka-configs.sh."
        )
    try:
        check_config(entity_type, {name: value})
    except ApiError as error:
        return f"cannot be honoured. {error.message} Change or delete it with kafka-configs.sh."
    return None


async def _quotas(store: Store) -> AsyncIterator[str]:
    users = await store.children("/config/users")
    parents = [f"/config/{kind}" for kind in ("clients", "ips", "users")]
    for parent in [*parents, *(f"/config/users/{user}/clients" for user in users)]:
        for entity, config in (await _configs(store, parent)).items():
            if quotas := [k for k, v in config.items() if is_quota(k) and quota_problem(k, v)]:
                yield (
                    f"{parent}/{entity} sets the quota {quotas[0]}, which kafkalite would not "
                    "enforce. If it is not needed, delete it with kafka-configs.sh."
                )


async def _configs(store: Store, parent: str) -> dict[str, dict[str, str]]:
    nodes = await reads.read_children(store, parent)
    entities = parent.removeprefix("/config/")
    return {name: config_in(f"{entities}/{name}", node) for name, node in nodes.items()}
