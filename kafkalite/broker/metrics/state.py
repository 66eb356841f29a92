"""What a scrape reads off a broker's parts. Nothing is counted for these while records flow."""

from collections import Counter

from prometheus_client.core import Metric

from kafkalite import __version__
from kafkalite.broker.api.context import Services
from kafkalite.broker.log.slices import visit
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.model import NO_LEADER
from kafkalite.broker.metrics.families import counter, gauge
from kafkalite.broker.replication.partition import Partition


def broker_families(services: Services) -> list[Metric]:
    cache, connections = services.cache, services.connections
    online = services.directories.online
    offline_count = len(services.directories.all) - len(online)
    is_connected = bool(services.store and services.store.is_connected)
    refuses_writes = any(each.health.write_error for each in online)
    identity = str(cache.broker_id), cache.cluster_id, __version__
    kinds: dict[tuple[str, ...], float] = {(k,): n for k, n in connections.counts().items()}
    return [
        gauge("broker_info", "Always 1.", {identity: 1}, ["broker_id", "cluster_id", "version"]),
        gauge("controller", "1 on the controller.", services.election.is_won),
        gauge("zookeeper_connected", "1 while it has a session, and a connection.", is_connected),
        gauge("live_brokers", "Brokers in the cluster.", len(cache.brokers)),
        gauge("connections", "Open connections to this broker.", kinds, ["kind"]),
        counter("connections_cut", "Connections closed for a fault or a limit.", connections.cut),
        gauge("queued_bytes", "Clients' requests and replies.", connections.client_budget.used),
        gauge("disk_refusing_writes", "1 while one does.", refuses_writes),
        gauge("offline_log_directories", "Data directories that have failed.", offline_count),
    ]


async def count_damaged(services: Services) -> int:
    damaged = await visit(services.replicas.partitions.values(), lambda each: each.log.damage)
    return len(damaged) + sum(len(each.unreadable) for each in services.directories.online)


async def partition_families(services: Services) -> list[Metric]:
    replicas, tally = services.replicas, Counter[str]()

    def count(partition: Partition) -> None:
        tally["bytes"] += partition.log.size
        if leadership := partition.leadership:
            state = partition.state
            min_isr = partition.settings.given(config_keys.MIN_INSYNC_REPLICAS)
            tally["led"] += 1
            # As in Kafka, a move does not make a partition under-replicated.
            tally["short"] += len(state.isr) < len(state.replicas) - len(state.adding)
            tally["frozen"] += leadership.is_under_min_isr(min_isr)

    await visit(replicas.partitions.values(), count)
    states = (s for topic in services.cache.topics.values() for s in topic.partitions.values())
    offline = await visit(states, lambda state: state.leader == NO_LEADER)
    return [
        gauge("replicas", "Replicas held here.", len(replicas.partitions)),
        gauge("log_bytes", "The size of their logs.", tally["bytes"]),
        gauge("damaged_logs", "Logs here that are damaged.", await count_damaged(services)),
        gauge("leaders", "Partitions led here.", tally["led"]),
        gauge("under_replicated_partitions", "Led here, with an incomplete ISR.", tally["short"]),
        gauge("under_min_isr_partitions", "Led here, and refusing acks=all.", tally["frozen"]),
        gauge("offline_partitions", "Without a leader, in the whole cluster.", len(offline)),
        counter("isr_shrinks", "Replicas that left an ISR led here.", replicas.isr_shrinks),
        counter("isr_expands", "Replicas that joined an ISR led here.", replicas.isr_expands),
    ]
