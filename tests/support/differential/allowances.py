"""The differences that are meant, and that sequences meet. Each names its row in the docs.

One that would leave the two clusters in different states cannot be allowed for. The sequences keep
clear of it, and `test_differences` shows it.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from kafkalite.broker.api.registry import HANDLERS
from kafkalite.protocol.compression import Compression
from kafkalite.protocol.errors import ErrorCode as Code
from tests.support.differential.batches import MALFORMED
from tests.support.differential.comparison import MISSING, values_of


@dataclass(frozen=True, eq=False)
class Allowance:
    row: str
    apis: str  # a pattern for the API's name
    field: str  # a pattern for the end of the field's path
    when: Callable  # of the exchange and the difference

    def covers(self, exchange, difference):
        return bool(
            re.fullmatch(self.apis, exchange.api.name)
            and re.fullmatch(rf"(.*\.)?({self.field})", difference.field)
            and self.when(exchange, difference)
        )

    def __repr__(self):
        return f"<{self.row}: {self.apis} {self.field}>"


def values(kafkas, ours):
    return lambda _, d: (d.kafkas, d.ours) == (kafkas, ours)


def default(row, name, kafkas, ours):
    """`name` is a pattern, as a setting may have one name on topics and another on brokers."""

    def when(_, d):
        return re.fullmatch(name, d.keys[1]) and (d.kafkas, d.ours) == (kafkas, ours)

    return Allowance(row, "DescribeConfigs|CreateTopics", r"configs(\.synonyms)?\.value", when)


def batch_of(exchange, difference):
    (topic,) = (t for t in exchange.request.topic_data if t.name == difference.keys[0])
    return next(p.records for p in topic.partition_data if p.index == difference.keys[1])


def _is_unparsed(exchange, difference):
    """Whether Kafka refuses the batch before it looks at where it is going."""
    batch = batch_of(exchange, difference)
    is_too_new = batch.codec == Compression.ZSTD and exchange.version < 7
    return batch.flaw in MALFORMED or is_too_new


def _is_sound_but_for_its_name(exchange, difference):
    topic = next(t for t in exchange.request.topics if t.name == difference.keys[0])
    has_both = topic.assignments and (topic.num_partitions, topic.replication_factor) != (-1, -1)
    return not has_both and all(entry.value is not None for entry in topic.configs)


def _edits(exchange, difference):
    named = (r for r in exchange.request.resources if r.resource_name == difference.keys[0])
    return [edit for resource in named for edit in resource.configs]


def _may_be_bad_edit(edit):
    return edit.value is None or getattr(edit, "config_operation", 0) >= 2


def _is_malformed(record_error):
    return record_error["batch_index_error_message"].startswith("A record ")


def _was_cut_short(exchange):
    return any(values_of(exchange.reply, "bytes_of_next_batch"))


_NEEDS_A_RESTART = {
    *("log.cleaner.backoff.ms", "log.cleaner.dedupe.buffer.size"),
    *("max.connections", "max.connections.per.ip", "producer.id.expiration.ms"),
    *("advertised.listeners", "listener.security.protocol.map"),
}
_NEEDS_NO_RESTART = {
    *("log.retention.minutes", "log.retention.hours", "log.roll.hours", "log.roll.jitter.hours"),
    "log.message.format.version",
}
_CHECKED_BEFORE_PARSING = (
    *(Code.INVALID_REQUIRED_ACKS, Code.UNKNOWN_TOPIC_OR_PARTITION),
    *(Code.NOT_LEADER_OR_FOLLOWER, Code.MESSAGE_TOO_LARGE),
)

# fmt: off
ALLOWANCES = [
    default("`message.downconversion.enable`", r"(log\.)?message\.downconversion\.enable",
        "true", "false"),
    default("`min.insync.replicas`", "min.insync.replicas", "1", "2"),
    default("`group.max.size`", "group.max.size", "2147483647", "10000"),
    default("`offsets.retention.minutes`", "offsets.retention.minutes", "10080", "2147483647"),
    default("`queued.max.request.bytes`", "queued.max.request.bytes", "-1", "268435456"),
    default("Segments of the internal topics",
        "(offsets.topic|transaction.state.log).segment.bytes", "104857600", "2097152"),
    Allowance("`listener.security.protocol.map`", "DescribeConfigs", "value",
        lambda _, d: d.keys[1] == "listener.security.protocol.map"
        and d.ours in d.kafkas.split(",")),

    Allowance("ApiVersions", "ApiVersions", "api_keys",
        lambda _, d: d.ours == MISSING and d.keys[0] not in HANDLERS),
    Allowance("ApiVersions", "ApiVersions", "max_version",
        lambda _, d: (HANDLERS[d.keys[0]].api.name, d.kafkas, d.ours)
        == ("AddPartitionsToTxn", 5, 3)),
    Allowance("ApiVersions", "ApiVersions", "max_version",
        lambda _, d: HANDLERS[d.keys[0]].api.name.startswith("ConsumerGroup")
        and (d.kafkas, d.ours) == (0, 1)),
    Allowance("ApiVersions", "ApiVersions", "finalized_features_epoch", values(0, -1)),

    Allowance("Broker settings that can change without a restart", "DescribeConfigs", "read_only",
        lambda _, d: d.keys[1] in (_NEEDS_A_RESTART if d.ours else _NEEDS_NO_RESTART)),
    Allowance("`is_default` in DescribeConfigs version 0", "DescribeConfigs", "is_default",
        values(False, True)),

    Allowance("A request with several faults", "Produce", "error_code",
        lambda e, d: d.kafkas and d.ours in _CHECKED_BEFORE_PARSING and _is_unparsed(e, d)),
    Allowance("A request with several faults", "Produce", "error_code",
        lambda e, d: e.request.acks not in (-1, 0, 1)
        and d.codes == (Code.UNKNOWN_TOPIC_OR_PARTITION, Code.INVALID_REQUIRED_ACKS)),
    Allowance("A request with several faults", "Produce", "node_endpoints",
        lambda e, d: d.kafkas == MISSING and any(
            p.records.flaw in MALFORMED for t in e.request.topic_data for p in t.partition_data)),
    Allowance("A request with several faults", "CreateTopics", "error_code",
        lambda e, d: d.kafkas == Code.TOPIC_ALREADY_EXISTS
        and d.ours in (Code.INVALID_CONFIG, Code.INVALID_REQUEST)
        and not _is_sound_but_for_its_name(e, d)),
    Allowance("A request with several faults", "(Incremental)?AlterConfigs", "error_code",
        lambda e, d: d.kafkas and d.ours == Code.UNKNOWN_TOPIC_OR_PARTITION
        and any(map(_may_be_bad_edit, _edits(e, d)))),
    Allowance("A request with several faults", "IncrementalAlterConfigs", "error_code",
        lambda e, d: d.codes == (Code.INVALID_CONFIG, Code.INVALID_REQUEST)
        and any(edit.name == "log.dirs" and _may_be_bad_edit(edit) for edit in _edits(e, d))),
    Allowance("A request with several faults", "Fetch", "error_code",
        lambda e, d: e.version < 10 and d.kafkas == Code.UNSUPPORTED_COMPRESSION_TYPE
        and d.ours in (Code.NOT_LEADER_OR_FOLLOWER, Code.UNKNOWN_LEADER_EPOCH)),

    Allowance("Bad input that Kafka does not expect", "Produce", "error_code",
        lambda e, d: d.codes == (Code.UNKNOWN_SERVER_ERROR, Code.UNSUPPORTED_COMPRESSION_TYPE)
        and batch_of(e, d).flaw == "an unknown codec"),

    Allowance("`log_start_offset` with a refused batch", "Produce", "log_start_offset",
        lambda e, d: d.kafkas == -1 and d.codes[0] and (
            d.codes[0] in (Code.MESSAGE_TOO_LARGE, Code.CORRUPT_MESSAGE)
            or _is_unparsed(e, d) or batch_of(e, d).is_transactional)),
    Allowance("A batch with bad records", "Produce", "record_errors",
        lambda e, d: batch_of(e, d).flaw and d.codes[1] == Code.INVALID_RECORD
        and (d.ours == MISSING or (d.kafkas == MISSING and _is_malformed(d.ours)))),
    Allowance("The answer to a batch that was already written", "Produce", "log_append_time_ms",
        lambda e, d: d.ours == -1 and batch_of(e, d).producer_id >= 0),

    Allowance("Fetch below version 4", "Fetch", "error_code",
        lambda e, d: e.version < 4 and d.ours == Code.UNSUPPORTED_FOR_MESSAGE_FORMAT),
    Allowance("A fetch's limit falls within a batch", "Fetch", "bytes_of_next_batch",
        lambda _, d: d.ours == 0),
    Allowance("A fetch's limit falls within a batch", "Fetch", "batches",
        lambda e, d: MISSING in (d.kafkas, d.ours) and _was_cut_short(e)
        and len(list(values_of(e.reply, "partition_index"))) > 1 and e.request.max_bytes < 1000),
    Allowance("A fetch that finds nothing", "Fetch", "aborted_transactions",
        lambda _, d: (d.kafkas, d.ours) in ((None, []), ([], None))),
    Allowance("A fetch that finds nothing", "Fetch", "records",
        lambda _, d: d.kafkas is None and d.codes[0] and not d.ours["batches"]),
    Allowance("The aborted transactions in a fetch", "Fetch", "aborted_transactions",
        lambda e, d: d.ours == MISSING
        and d.kafkas["first_offset"] > max(values_of(e.reply, "offset"), default=-1)),
    Allowance("ListOffsets version 0", "ListOffsets", "old_style_offsets",
        lambda e, d: any(p.timestamp >= 0 and (t.name, p.partition_index) == d.keys
            for t in e.request.topics for p in t.partitions)),

    Allowance("OffsetCommit and OffsetFetch version 0", "OffsetFetch", "metadata",
        lambda e, d: e.version == 0 and d.kafkas == ""),
    Allowance("OffsetCommit and OffsetFetch version 0", "OffsetFetch", "error_code",
        lambda e, d: e.version == 0 and d.codes == (Code.UNKNOWN_TOPIC_OR_PARTITION, 0)),
]
# fmt: on
