"""Removing a dead broker's znodes without waiting for its session to expire.

When a process dies, its kernel closes its connections and refuses new ones. That is proof enough
to delete its registration, and the ordinary watches do the rest. Silence proves nothing: a paused
or cut-off broker is given its whole session timeout.

But it is given no more. When ZooKeeper elects a new leader, every session's timeout starts again,
so a host that held both a broker and that leader would take twice as long to be noticed. After a
reconnect, brokers therefore go by how long they themselves have not heard from each other.

A mistake costs one failover and no data, since epochs fence the evicted broker like any other.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import trio

from kafkalite.broker.metadata import znodes
from kafkalite.broker.metadata.cache import MetadataCache
from kafkalite.broker.metadata.control import IDENTIFY, Identity
from kafkalite.broker.metadata.lost_peers import LostPeers
from kafkalite.broker.metadata.model import BrokerInfo
from kafkalite.net.peer import PEER_FAILURES, Dialer, Empty, Peer
from kafkalite.protocol.errors import ApiError
from kafkalite.store.interface import Check, ConnectionLost, Delete, Op, Rejected, Store

logger = logging.getLogger(__name__)

_FIRST_RETRY_DELAY = 0.005
_MAX_RETRY_DELAY = 0.5
_HEARTBEATS_PER_SESSION = 3  # as often as a ZooKeeper client pings
_PROBE_TIMEOUT = 1.0


async def watch_peers(
    store: Store,
    cache: MetadataCache,
    dialer: Dialer,
    reached: set[Identity],
    lost: LostPeers,
    on_loss: Callable[[], None],
) -> None:
    """Every broker watches every other, so that a new controller already knows who has died."""
    watches: dict[Identity, _PeerWatch] = {}
    role = _ControllerRole()
    async with trio.open_nursery() as nursery:
        while True:
            peers = {
                Identity(broker.id, broker.epoch): broker
                for broker in cache.brokers.values()
                if broker.id != cache.broker_id
            }
            for gone in [identity for identity in watches if identity not in peers]:
                watches.pop(gone).scope.cancel()
            for identity, broker in peers.items():
                if identity not in watches:
                    watch = _PeerWatch(broker, store, role, cache, dialer, reached, lost, on_loss)
                    watches[identity] = watch
                    nursery.start_soon(watch.run)
            await cache.wait_for_change()


class _ControllerRole:
    """One watcher for every eviction, since a session keeps each until the znode changes."""

    def __init__(self) -> None:
        self.changed = trio.Event()

    def __call__(self) -> None:
        self.changed.set()
        self.changed = trio.Event()


@dataclass(eq=False)
class _PeerWatch:
    broker: BrokerInfo
    store: Store
    role: _ControllerRole
    cache: MetadataCache
    dialer: Dialer
    reached: set[Identity]
    lost: LostPeers
    on_loss: Callable[[], None]

    def __post_init__(self) -> None:
        self.scope = trio.CancelScope()
        self._identity = Identity(self.broker.id, self.broker.epoch)
        self._heard_at = trio.current_time()

    async def run(self) -> None:
        """Until the controller's word that the broker has gone has reached the cache."""
        try:
            with self.scope:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._check_after_reconnects)
                    await self._wait_for_death()
                    await _evict(self.store, self.role, self.broker, "has died")
        finally:
            self.reached.discard(self._identity)
            self.lost.discard(self._identity)

    async def _wait_for_death(self) -> None:
        delay = _FIRST_RETRY_DELAY
        while True:
            is_reached = False
            try:
                with await self.dialer.dial(self.broker.endpoints) as peer:
                    if is_reached := await self._answers(peer):
                        delay = _FIRST_RETRY_DELAY
                        self.reached.add(self._identity)
                        self.lost.discard(self._identity)
                    while True:
                        interval = self.store.session_timeout / _HEARTBEATS_PER_SESSION
                        with trio.move_on_after(interval):
                            await peer.wait_closed()
                        await self._answers(peer)
            except PEER_FAILURES as error:
                # An address that has never answered may simply be wrong.
                if self._identity in self.reached and isinstance(error, ConnectionRefusedError):
                    return
            # One that stops cleanly has handed its partitions over, so no news is to be waited for.
            if is_reached and any(s.leader == self.broker.id for _, s in self.cache.partitions()):
                partitions = sum(len(topic.partitions) for topic in self.cache.topics.values())
                self.lost.add(self._identity, partitions)
                self.on_loss()
            await trio.sleep(delay)
            delay = min(delay * 2, _MAX_RETRY_DELAY)

    async def _answers(self, peer: Peer) -> bool:
        is_itself = (await peer.call(IDENTIFY, Empty())).broker_id == self.broker.id
        if is_itself:
            self._heard_at = trio.current_time()
        return is_itself

    async def _check_after_reconnects(self) -> None:
        while True:
            await self.store.wait_disconnected()
            await self.store.wait_connected()
            if self._identity not in self.reached:
                continue
            # Past a session's timeout ZooKeeper has judged for itself. And if the connection breaks
            # again, it may be this broker that is cut off, so the check starts over.
            async with trio.open_nursery() as nursery:
                nursery.cancel_scope.relative_deadline = self.store.session_timeout
                nursery.start_soon(self._evict_if_silent)
                await self.store.wait_disconnected()
                nursery.cancel_scope.cancel()

    async def _evict_if_silent(self) -> None:
        """A new connection is tried, since an old one is slow to recover from a network fault."""
        since = trio.current_time()
        while self._heard_at < since:
            overdue_at = self._heard_at + self.store.session_timeout
            probe_ends = trio.current_time() + _PROBE_TIMEOUT
            if since + _PROBE_TIMEOUT < overdue_at < probe_ends:
                probe_ends = overdue_at
            with trio.move_on_at(probe_ends):
                try:
                    with await self.dialer.dial(self.broker.endpoints) as peer:
                        await self._answers(peer)
                except ApiError:  # a refusal is an answer too
                    return
                except PEER_FAILURES:
                    pass
                await trio.sleep_forever()
            if self._heard_at < since and trio.current_time() >= overdue_at:
                with trio.move_on_after(_PROBE_TIMEOUT):  # it may answer while we wait our turn
                    why = "has been silent for a whole session"
                    await _evict(self.store, self.role, self.broker, why)


async def _evict(store: Store, role: _ControllerRole, broker: BrokerInfo, why: str) -> None:
    """The controller evicts a dead broker. Anyone evicts a dead controller."""
    record_path = znodes.registration_path(broker.id)
    while True:
        # The first two are read first, so that their versions fence what is read after them.
        record, epoch, registration = await store.get_many(
            [record_path, znodes.CONTROLLER_EPOCH, znodes.broker_path(broker.id)]
        )
        if not (record and epoch and registration and registration.czxid == broker.epoch):
            return
        if znodes.decode(record_path, record, znodes.RegistrationZnode).evicted_alive:
            return
        role_changed = role.changed
        holder = await store.get(znodes.CONTROLLER, role)
        ops: list[Op] = [
            Check(record_path, record.version),
            Check(znodes.CONTROLLER_EPOCH, epoch.version),
            Delete(znodes.broker_path(broker.id)),
        ]
        if holder and holder.ephemeral_owner == registration.ephemeral_owner:
            ops.append(Delete(znodes.CONTROLLER))
        elif not holder or holder.ephemeral_owner != store.session_id:
            await role_changed.wait()
            continue
        try:
            await store.write(*ops)
        except (Rejected, ConnectionLost):
            continue
        logger.info("Broker %d %s, so its registration was removed", broker.id, why)
        return
