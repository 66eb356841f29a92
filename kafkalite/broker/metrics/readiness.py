"""Ready means that a broker carries its whole share, so that another one may now be stopped.

Partitions without a leader do not count against it. They wait for some other broker, which may
itself be started only once this one is ready.
"""

import trio

from kafkalite.broker.api.context import Services
from kafkalite.broker.log.slices import visit
from kafkalite.broker.metadata import znodes
from kafkalite.broker.metadata.model import NO_LEADER
from kafkalite.broker.metrics.state import count_damaged
from kafkalite.broker.replication.partition import Partition
from kafkalite.store.interface import StoreError

_ZOOKEEPER_TIMEOUT = 2.0


async def obstacles(services: Services, stop_requested: trio.Event) -> list[str]:
    """Why the broker is not ready. Anyone may ask, so no topic is named."""
    cache, directories = services.cache, services.directories
    if stop_requested.is_set():
        return ["It is shutting down."]
    if problem := await _registration_problem(services):
        return [problem]
    known = cache.brokers.get(cache.broker_id)
    if not (known and known.epoch == cache.broker_epoch):
        return ["It has not heard from the controller since it registered."]

    def is_behind(partition: Partition) -> bool:
        state = partition.state
        # Nothing relies yet on a replica that is being added.
        return state.leader != NO_LEADER and cache.broker_id not in state.isr + state.adding

    found = []
    if offline := len(directories.all) - len(directories.online):
        found.append(f"Data directories that are offline: {offline}.")
    if error := next(filter(None, (d.health.write_error for d in directories.online)), None):
        found.append(f"Its disk refuses writes: {error.strerror}.")
    elif known.withdrawn:
        found.append("The controller has not put it back to work yet.")
    if damaged := await count_damaged(services):
        found.append(f"Damaged logs: {damaged}. The broker's own log says what to do.")
    if lost := sum(cache.broker_id in state.lost for _, state in cache.partitions()):
        found.append(f"Logs that it has lost: {lost}. The broker's own log says what to do.")
    replicas = services.replicas.partitions
    if behind := await visit(replicas.values(), is_behind):
        found.append(f"Replicas that are not in sync: {len(behind)} of {len(replicas)}.")
    return found


async def _registration_problem(services: Services) -> str | None:
    """ZooKeeper is asked, since a broker that is cut off would be the last to hear of it."""
    if store := services.store:
        try:
            with trio.fail_after(_ZOOKEEPER_TIMEOUT):
                node = await store.get(znodes.broker_path(services.cache.broker_id))
        except StoreError:
            return f"It has no {store.name} session."
        except trio.TooSlowError:
            return f"{store.name} does not answer."
        if node and node.ephemeral_owner == store.session_id:
            return None
    return f"It is not registered in {store.name if store else 'the cluster'}."
