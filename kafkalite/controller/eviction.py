"""Removing a dead broker's znodes without waiting for its session to expire.

When a process dies, its kernel closes its connections and refuses new ones. That is proof enough
to delete its registration, and the ordinary watches do the rest. Silence proves nothing: a paused
or cut-off broker is left to its session timeout.

A mistake costs one failover and no data, since epochs fence the evicted broker like any other.
"""

import logging

import trio

from kafkalite.metadata import znodes
from kafkalite.metadata.cache import MetadataCache
from kafkalite.metadata.control import IDENTIFY, Identity
from kafkalite.metadata.lost_peers import LostPeers
from kafkalite.metadata.model import BrokerInfo
from kafkalite.net.peer import PEER_FAILURES, Dialer, Empty
from kafkalite.net.wakeup import Wakeup
from kafkalite_zk.store import Check, ConnectionLost, Delete, Op, Rejected, Store

logger = logging.getLogger(__name__)

_FIRST_RETRY_DELAY = 0.005
_MAX_RETRY_DELAY = 0.5


async def watch_peers(
    store: Store, cache: MetadataCache, dialer: Dialer, reached: set[Identity], lost: LostPeers
) -> None:
    """Every broker watches every other, so that a new controller already knows who has died."""
    watchers: dict[Identity, trio.CancelScope] = {}

    async def watch(broker: BrokerInfo, scope: trio.CancelScope) -> None:
        identity = Identity(broker.id, broker.epoch)
        try:
            with scope:
                await _wait_for_death(broker, cache, dialer, reached, lost)
                await _evict(store, broker)
                await trio.sleep_forever()  # until the controller's word has reached the cache
        finally:
            reached.discard(identity)
            lost.discard(identity)

    async with trio.open_nursery() as nursery:
        while True:
            peers = {
                Identity(broker.id, broker.epoch): broker
                for broker in cache.brokers.values()
                if broker.id != cache.broker_id
            }
            for gone in [identity for identity in watchers if identity not in peers]:
                watchers.pop(gone).cancel()
            for identity, broker in peers.items():
                if identity not in watchers:
                    watchers[identity] = trio.CancelScope()
                    nursery.start_soon(watch, broker, watchers[identity])
            await cache.wait_for_change()


async def _wait_for_death(
    broker: BrokerInfo,
    cache: MetadataCache,
    dialer: Dialer,
    reached: set[Identity],
    lost: LostPeers,
) -> None:
    identity = Identity(broker.id, broker.epoch)
    delay = _FIRST_RETRY_DELAY
    while True:
        is_reached = False
        try:
            with await dialer.dial(broker.endpoints) as peer:
                if is_reached := (await peer.call(IDENTIFY, Empty())).broker_id == broker.id:
                    delay = _FIRST_RETRY_DELAY
                    reached.add(identity)
                    lost.discard(identity)
                await peer.wait_closed()
        except PEER_FAILURES as error:
            # An address that has never answered may simply be wrong.
            if identity in reached and isinstance(error, ConnectionRefusedError):
                return
        # One that stops cleanly has handed its partitions over, so there is no news to wait for.
        if is_reached and any(state.leader == broker.id for _, state in cache.partitions()):
            lost.add(identity)
        await trio.sleep(delay)
        delay = min(delay * 2, _MAX_RETRY_DELAY)


async def _evict(store: Store, broker: BrokerInfo) -> None:
    """The controller evicts a dead broker. Anyone evicts a dead controller."""
    record_path = znodes.registration_path(broker.id)
    role_changed = Wakeup()
    while True:
        # The first two are read first, so that their versions fence what is read after them.
        record, epoch, registration = await store.get_many(
            [record_path, znodes.CONTROLLER_EPOCH, znodes.broker_path(broker.id)]
        )
        if not (record and epoch and registration and registration.czxid == broker.epoch):
            return
        if znodes.decode(record_path, record, znodes.RegistrationZnode).evicted_alive:
            return
        holder = await store.get(znodes.CONTROLLER, role_changed.set)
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
        logger.info("Broker %d has died, so its registration was removed", broker.id)
        return
