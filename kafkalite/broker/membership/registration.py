"""A broker's place in the cluster: its id, the cluster's id, and its ephemeral registration."""

import contextlib
import logging

import trio

from kafkalite.broker.api.context import Services
from kafkalite.broker.config import BrokerConfig
from kafkalite.broker.controller import reads
from kafkalite.broker.host import BrokerError, Host
from kafkalite.broker.log.directories import LogDirectories
from kafkalite.broker.log.last_start import LastStart
from kafkalite.broker.membership.reachability import identify
from kafkalite.broker.metadata import config_keys, znodes
from kafkalite.broker.metadata.control import Identity
from kafkalite.broker.metadata.unclean_restarts import decode_intact, encode_intact
from kafkalite.net.network import Address
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.ids import format_id, random_id
from kafkalite.store.interface import (
    Check,
    ConnectionLost,
    Create,
    Delete,
    Node,
    NodeExists,
    Op,
    Rejected,
    Set,
    Store,
)

logger = logging.getLogger(__name__)

_PROBE_TIMEOUT = 1.0
_EXPIRY_MARGIN = 4.0  # a session may outlast its timeout by one of ZooKeeper's ticks


async def check_cluster_id(store: Store, directories: LogDirectories) -> str | None:
    """Return the id of the cluster in ZooKeeper, unless the directory belongs to another."""
    layout, node = await store.get_many([znodes.LAYOUT, znodes.CLUSTER_ID])
    if layout and layout.data:
        znodes.decode(znodes.LAYOUT, layout, znodes.LayoutZnode)  # which refuses a newer one
    found = znodes.decode(znodes.CLUSTER_ID, node, znodes.ClusterIdZnode).id if node else None
    if directories.cluster_id not in (None, found):
        raise BrokerError(
            f"The data directory {directories} is from cluster {directories.cluster_id}, but "
            f"this ZooKeeper holds {f'cluster {found}' if found else 'no cluster'}. Check "
            "zookeeper.connect and ZooKeeper's dataDir, or use an empty log.dirs."
        )
    return found


async def join_cluster(store: Store, directories: LogDirectories, host: Host) -> str:
    """Return the cluster's id, founding the cluster if this ZooKeeper has none."""
    while (found := await check_cluster_id(store, directories)) is None:
        founding = znodes.ClusterIdZnode(id=format_id(random_id(host.rng)))
        await store.ensure(znodes.CLUSTER_ID, znodes.encode(founding))
    directories.cluster_id = found
    await store.protect()  # not sooner, or a wrong address could lock another cluster out
    await _lay_out(store)
    return found


async def _lay_out(store: Store) -> None:
    """In one multi, since each write waits for ZooKeeper's disk."""
    parents = {path.rpartition("/")[0] for path in znodes.PERSISTENT_PATHS} - {""}
    paths = sorted(parents.union(znodes.PERSISTENT_PATHS))
    while True:
        nodes = await store.get_many(paths)
        missing = [path for path, node in zip(paths, nodes, strict=True) if node is None]
        with contextlib.suppress(NodeExists, ConnectionLost):  # another broker may be first
            return await store.write(*map(Create, missing))


async def generate_broker_id(store: Store, reserved_max: int) -> int:
    """As in Kafka, the version of one znode counts the ids handed out."""
    while True:
        if not (node := await store.get(znodes.BROKER_SEQUENCE)):
            await store.ensure(znodes.BROKER_SEQUENCE)
            continue
        with contextlib.suppress(Rejected, ConnectionLost):
            await store.write(Set(znodes.BROKER_SEQUENCE, b"", node.version))
            return reserved_max + node.version + 1


async def read_last_start(store: Store, broker_id: int) -> LastStart | None:
    path = znodes.registration_path(broker_id)
    if not (node := await store.get(path)):
        return None
    record = znodes.decode(path, node, znodes.RegistrationZnode)
    return LastStart(record.directories, record.start_count, record.departed)


async def look_up_unlisted_logs(store: Store, directories: LogDirectories, broker_id: int) -> None:
    """Ask ZooKeeper about the logs that a starting broker cannot tell to be its own."""
    if not (names := directories.find_unlisted_topics()):
        return
    known, existing = directories.known_topics, await store.children(znodes.TOPICS)
    for topic in await reads.read_topics(store, sorted(names.intersection(existing))):
        for index, state in topic.partitions.items():
            known.ids[topic.name, index] = topic.id
            if broker_id in state.replicas:
                known.assigned.add((topic.name, index))
    deleted = await reads.read_deleted_topics(store)
    for topic_id, record in deleted.items():
        if broker_id in record.brokers:
            known.deleted[topic_id] = record.name


class Registration:
    def __init__(
        self, services: Services, endpoints: dict[str, Address], config: BrokerConfig, host: Host
    ) -> None:
        self._cache = services.cache
        self._directories = services.directories
        self._dialer = services.dialer
        self._endpoints = endpoints
        self._protocols = {name: config.protocols[name] for name in endpoints}
        self._host = host
        self._path = znodes.broker_path(self._cache.broker_id)
        self._record_path = znodes.registration_path(self._cache.broker_id)
        self._evicted_alive = False
        self._recorded_progress = self._directories.progress()
        self._recording = trio.Lock()  # a stop's count must not overtake a periodic one
        self._changed = Wakeup()

    async def keep(self, store: Store) -> None:
        """Register again whenever a peer has wrongly taken this broker for dead."""
        while True:
            await self._changed.wait()
            node = await store.get(self._path, self._changed.set)
            if node is None or node.ephemeral_owner != store.session_id:
                logger.warning("Evicted while alive. From now on only a session expiry can do that")
                self._evicted_alive = True
                await self.register(store)

    async def keep_recording_progress(self, store: Store) -> None:
        interval = self._cache.settings[config_keys.HIGH_WATERMARK_CHECKPOINT_MS] / 1000
        while True:
            await trio.sleep(interval)
            await self.record_progress(store)

    async def record_progress(self, store: Store) -> None:
        """Nothing on a disk can show that it was rolled back, so ZooKeeper is the witness."""
        async with self._recording:
            if (progress := self._directories.progress()) == self._recorded_progress:
                return
            with contextlib.suppress(OSError, Rejected, ConnectionLost):  # it comes round again
                await self._directories.count_again()
                record, node = await store.get_many([self._record_path, self._path])
                if record and node and node.ephemeral_owner == store.session_id:
                    await store.write(Set(self._record_path, self._record(), record.version))
                    self._recorded_progress = progress

    async def register(self, store: Store) -> None:
        give_up_at = trio.current_time() + store.session_timeout + _EXPIRY_MARGIN
        while True:
            record = await store.get(self._record_path)
            node = await store.get(self._path, self._changed.set)
            if node and node.ephemeral_owner == store.session_id:
                break
            if node and not self._is_predecessor(record):
                if await self._is_alive(node) or not await self._changed.wait(give_up_at):
                    raise BrokerError(
                        f"Another broker is already registered with broker.id "
                        f"{self._cache.broker_id}. Give this one an id of its own."
                    )
                continue
            self._refuse_if_rolled_back(record)
            with contextlib.suppress(Rejected, ConnectionLost):  # the next read shows the outcome
                await store.write(*await self._registration_ops(store, record, node))
        self._cache.registered(node.czxid)
        logger.info("Registered broker %d, in epoch %d", self._cache.broker_id, node.czxid)

    def _refuse_if_rolled_back(self, record: Node | None) -> None:
        """A virtual machine's snapshot brings back the process too, with no start to notice it."""
        last = record and znodes.decode(self._record_path, record, znodes.RegistrationZnode)
        if last and last.start_count > self._directories.this_start.count:
            raise BrokerError(
                f"Broker {self._cache.broker_id} has run on from the state that this process is "
                "in, as after a snapshot is restored. Start it again, and it will check its logs."
            )

    def _is_predecessor(self, record: Node | None) -> bool:
        if record is None:
            return False
        last = znodes.decode(self._record_path, record, znodes.RegistrationZnode)
        # This process holds these directories' locks, so whoever else registered from one is dead.
        return last.host == self._host.name and any(
            last.directories.get(held.path) == held.identity.directory_id
            for held in self._directories.online
        )

    async def _is_alive(self, node: Node) -> bool:
        """An answer settles it at once. Without one, the other's session has to run out."""
        other = Identity(self._cache.broker_id, node.czxid)
        endpoints = znodes.decode(self._path, node, znodes.BrokerZnode).info(0, 0).endpoints
        return await identify(self._dialer, endpoints, _PROBE_TIMEOUT) == other

    async def _registration_ops(
        self, store: Store, record: Node | None, predecessor: Node | None
    ) -> list[Op]:
        path, data = self._record_path, self._record()
        ops: list[Op] = [Set(path, data, record.version) if record else Create(path, data)]
        if predecessor:
            ops.append(Delete(self._path))
            epoch, holder = await store.get_many([znodes.CONTROLLER_EPOCH, znodes.CONTROLLER])
            if epoch and holder and holder.ephemeral_owner == predecessor.ephemeral_owner:
                ops += Check(znodes.CONTROLLER_EPOCH, epoch.version), Delete(znodes.CONTROLLER)
        ops.append(Create(self._path, self._describe(), ephemeral=True))
        if (intact := self._directories.intact) is not None:
            marker = f"{znodes.UNCLEAN_RESTARTS}/{self._cache.broker_id}"
            if earlier := await store.get(marker):  # which no controller has acted on yet
                data = encode_intact(intact & decode_intact(earlier))
                ops.append(Set(marker, data, earlier.version))
            else:
                ops.append(Create(marker, encode_intact(intact)))
        return ops

    def _record(self) -> bytes:
        return znodes.encode(
            znodes.RegistrationZnode(
                host=self._host.name,
                directories=dict(self._directories.this_start.directories),
                start_count=self._directories.this_start.count,
                departed=dict(self._directories.this_start.departed),
                evicted_alive=self._evicted_alive,
                has_authorizer=bool(self._cache.settings[config_keys.AUTHORIZER]),
                boot_id=self._directories.disk.boot_id,
            )
        )

    def _describe(self) -> bytes:
        plain = (self._endpoints[name] for name, p in self._protocols.items() if p == "PLAINTEXT")
        host, port = next(plain, (None, -1))  # for old tools, which know of nothing else
        znode = znodes.BrokerZnode(
            listener_security_protocol_map=self._protocols,
            endpoints=[f"{name}://{address}" for name, address in self._endpoints.items()],
            host=host,
            port=port,
            timestamp=str(self._host.now_ms()),
        )
        if rack := self._cache.settings[config_keys.BROKER_RACK]:
            znode.rack = rack
        return znodes.encode(znode)
