"""The brokers' data directories."""

from kafkalite.client._admin.results import LogDirInfo, ReplicaInfo
from kafkalite.client._cluster import Cluster
from kafkalite.client._errors import check, refusal
from kafkalite.client._model import TopicPartition
from kafkalite.client._options import require_int
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.describe_log_dirs import (
    DESCRIBE_LOG_DIRS,
    DescribeLogDirsRequest,
    DescribeLogDirsResult,
)


async def describe(cluster: Cluster, brokers: list[int] | None) -> dict[int, list[LogDirInfo]]:
    for broker in brokers or ():
        require_int("broker", broker)
    await cluster.retry(cluster.metadata, [])
    return {
        broker: await cluster.retry(_ask, cluster, broker)
        for broker in sorted(cluster.brokers if brokers is None else set(brokers))
    }


async def _ask(cluster: Cluster, broker: int) -> list[LogDirInfo]:
    action = f"describe the data directories of broker {broker}"
    if broker not in cluster.brokers:
        raise refusal(ErrorCode.BROKER_NOT_AVAILABLE, action, "It is not live", final=True)
    address = cluster.brokers[broker]
    response = await cluster.pool.call(address, DESCRIBE_LOG_DIRS, DescribeLogDirsRequest())
    check(response.error_code, action)
    if not response.results:  # which is how versions without an error code refuse
        check(ErrorCode.CLUSTER_AUTHORIZATION_FAILED, action)
    return [_info(result) for result in response.results]


def _info(result: DescribeLogDirsResult) -> LogDirInfo:
    replicas = {
        TopicPartition(topic.name, each.partition_index): ReplicaInfo(
            each.partition_size, each.offset_lag, each.is_future_key
        )
        for topic in result.topics
        for each in topic.partitions
    }
    total, usable = (n if n >= 0 else None for n in (result.total_bytes, result.usable_bytes))
    is_offline = result.error_code != ErrorCode.NONE
    return LogDirInfo(result.log_dir, is_offline, total, usable, dict(sorted(replicas.items())))
