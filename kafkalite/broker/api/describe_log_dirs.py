"""DescribeLogDirs."""

from collections.abc import Container

from kafkalite.broker.api.authorization import on_cluster
from kafkalite.broker.api.context import Context
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.refusal import code_only
from kafkalite.broker.log.directory import LogDirectory
from kafkalite.broker.log.layout import LogKey
from kafkalite.broker.log.slices import visit
from kafkalite.protocol.acls import Operation
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.describe_log_dirs import (
    DESCRIBE_LOG_DIRS,
    DescribeLogDirsPartition,
    DescribeLogDirsRequest,
    DescribeLogDirsResponse,
    DescribeLogDirsResult,
    DescribeLogDirsTopic,
)


async def describe_log_dirs(
    context: Context, request: DescribeLogDirsRequest
) -> DescribeLogDirsResponse:
    wanted = None
    if request.topics is not None:
        wanted = {(topic.topic, index) for topic in request.topics for index in topic.partitions}
    directories = context.services.directories.all
    return DescribeLogDirsResponse(results=[await _describe(d, wanted) for d in directories])


async def _describe(
    directory: LogDirectory, wanted: Container[LogKey] | None
) -> DescribeLogDirsResult:
    try:
        space = None if directory.health.failure else directory.storage.disk.space(directory.path)
    except OSError:
        space = None
    if space is None:
        return DescribeLogDirsResult(ErrorCode.KAFKA_STORAGE_ERROR, directory.path)
    topics: dict[str, list[DescribeLogDirsPartition]] = {}

    def measure(key: LogKey) -> None:
        if (wanted is None or key in wanted) and (stored := directory.logs.get(key)):
            # The lag is behind its own high watermark, which no log here can be.
            partition = DescribeLogDirsPartition(key[1], stored.log.size, offset_lag=0)
            topics.setdefault(key[0], []).append(partition)

    await visit(directory.logs, measure)
    listed = [DescribeLogDirsTopic(*topic) for topic in topics.items()]
    return DescribeLogDirsResult(ErrorCode.NONE, directory.path, listed, space.total, space.free)


HANDLER = Handler(
    DESCRIBE_LOG_DIRS,
    describe_log_dirs,
    on_cluster(Operation.DESCRIBE),
    code_only(DESCRIBE_LOG_DIRS),
)
