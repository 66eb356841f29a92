"""Giving Apache Kafka a past, and stopping it as an operator would: one broker after another."""

from dataclasses import dataclass
from itertools import pairwise

from kafkalite.protocol.batch import split_batches
from kafkalite.protocol.compression import Compression
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages import delete_records, join_group, offset_commit, sync_group
from kafkalite.protocol.messages.delete_topics import DELETE_TOPICS, DeleteTopicsRequest
from kafkalite.protocol.messages.describe_configs import ResourceType
from kafkalite.protocol.messages.find_coordinator import GROUP_KEY
from tests.support.apache_kafka.cluster import KafkaCluster
from tests.support.takeover.answers import ask_everything, settled
from tests.support.takeover.producer import BareProducer, ask_coordinator, first_error
from tests.support.wait import wait_until
from tests.support.wire import Wire, batch_of, now_ms, wait_for_leader

# The internal topics keep Kafka's 50 partitions.
SETTINGS = {
    "group.initial.rebalance.delay.ms": 0,
    "log.cleaner.dedupe.buffer.size": 16 * 1024**2,
    "log.cleaner.backoff.ms": 200,
    "log.retention.check.interval.ms": 500,
    "log.segment.delete.delay.ms": 3_600_000,
    "log.initial.task.delay.ms": 0,
    "controlled.shutdown.max.retries": 1,
    "controlled.shutdown.retry.backoff.ms": 0,
}
TOPICS = {
    "events": {"segment.bytes": "4096", "retention.ms": "-1", "preallocate": "true"},
    "emptied": {"segment.bytes": "1024"},
    "table": {
        "cleanup.policy": "compact",
        "segment.bytes": "1024",
        "min.compaction.lag.ms": "86400000",
        "min.cleanable.dirty.ratio": "0",
    },
    "ledger": {"segment.bytes": "1024"},
    "unused": {"message.timestamp.type": "LogAppendTime"},
}
LAST = 3  # to stop, and so the only one with every record


@dataclass
class Past:
    kafka: KafkaCluster
    answers: dict
    producers: dict


def live_and_stop(directory, zookeeper):
    with KafkaCluster(directory, zookeeper, settings=SETTINGS) as kafka:
        for name, config in TOPICS.items():
            create(kafka, name, [[1, 2, 3]] * (2 if name == "events" else 1), config)
        create(kafka, "uncommitted", [[3, 2, 1]], {"min.insync.replicas": "2"})
        create(kafka, "deleted", [[1, 2, 3]])
        create(kafka, "being-deleted", [[1, 2, 3]])
        producers = {}
        with Wire(kafka.address(1)) as wire:
            _write_events(wire)
            producers["emptied"] = _write_and_delete(kafka, wire)
            _compact(kafka, wire)
            producers |= _transact(kafka.address(1))
            _form_groups(kafka.address(1))
            delete_topic(kafka, "deleted")
            assert not wire.alter(
                "", {"log.retention.ms": "864000000"}, ResourceType.BROKER
            ).error_code
        kafka.stop(1)
        with Wire(kafka.address(2)) as wire:
            _write_events(wire)
            delete_topic(kafka, "being-deleted")  # Kafka cannot finish this without broker 1
        kafka.stop(2)
        with Wire(kafka.address(LAST)) as wire:
            own = {"message.max.bytes": "2000000"}
            assert not wire.alter(str(LAST), own, ResourceType.BROKER).error_code
            _write_events(wire)
            _delete_records(wire, "events", 4)  # inside a batch
            producers["pipelined"] = BareProducer(kafka.address(LAST))
            for number in range(5):
                producers["pipelined"].send("events", b"in flight %d" % number)
            producers["uncommitted"] = BareProducer(kafka.address(LAST))
            producers["uncommitted"].send("uncommitted", b"above the high watermark", acks=1)
            answers = ask_everything(wire, LAST, TOPICS)
        kafka.stop(LAST)
    for producer in producers.values():
        producer.address = kafka.address(LAST)
    return Past(kafka, answers, producers)


def _write_events(wire):
    for partition in (0, 1):
        settled(lambda p=partition: wire.list_offset("events", -1, p))
        for number, codec in enumerate(list(Compression) * 4):
            values = [b"%d.%d " % (number, n) * 30 for n in range(3)]
            batch = batch_of(*values, times=[now_ms() - n for n in range(3)], codec=codec)
            wire.write("events", batch, partition=partition)


def _write_and_delete(kafka, wire):
    producer = BareProducer(kafka.address(1))
    producer.send("emptied", b"a", b"b")
    producer.send("emptied", b"c", b"d")
    wire.write("emptied", batch_of(bytes(900)))  # which needs a new segment
    _delete_records(wire, "emptied", 5)
    logs = [kafka.data(id_) / "emptied-0" for id_ in kafka.broker_ids]
    wait_until(lambda: not any((log / f"{0:020d}.log").exists() for log in logs), "deletion", 120)
    return producer


def _compact(kafka, wire):
    """Whole segments of one key, between ones in which a few records survive."""
    producer, aborting = BareProducer(kafka.address(1)), BareProducer(kafka.address(1), "table")
    producer.send("table", b"its batch stays, empty", key=b"hot")
    aborting.send("table", b"aborted", key=b"kept 12")
    aborting.end(commit=False)
    for number in range(90):
        key = b"kept %d" % number if number % 30 in (10, 12) else b"hot"
        wire.write("table", batch_of(None if number == 40 else b"%060d" % number, key=key))
    assert not wire.alter("table", {"min.compaction.lag.ms": "0"}).error_code
    for id_ in kafka.broker_ids:
        cleaned = kafka.data(id_) / "cleaner-offset-checkpoint"
        active = max(int(path.stem) for path in (kafka.data(id_) / "table-0").glob("*.log"))
        line = f"table 0 {active}\n"
        wait_until(lambda c=cleaned, line=line: line in c.read_text(), "the cleaner", 120)


def gaps_between_segments(log):
    segments = sorted(log.glob("*.log"))
    ends = [
        max((h.next_offset for h, _ in split_batches(s.read_bytes())), default=int(s.stem))
        for s in segments
    ]
    return [
        (end, int(following.stem))
        for end, (_, following) in zip(ends, pairwise(segments), strict=False)
        if end != int(following.stem)
    ]


def _transact(address):
    producers = {name: BareProducer(address, name) for name in ("done", "fenced", "open", "idle")}
    done, fenced, still_open = producers["done"], producers["fenced"], producers["open"]
    for number in range(6):
        done.send("ledger", b"done %d" % number * 20)
        fenced.send("ledger", b"fenced %d" % number * 20)
        done.send_offset("transactional", "events", number)
        done.end(commit=number % 2 == 0)
    producers["successor"] = BareProducer(address, "fenced")
    still_open.send("ledger", b"open")
    still_open.send_offset("pending", "events", 17)
    done.send("ledger", b"committed behind an open transaction")
    done.end(commit=True)
    return producers


def _form_groups(address):
    def commit(group_id, offset, generation=-1, member_id=""):
        api = offset_commit
        offsets = [api.OffsetCommitRequestPartition(p, offset + p, 0, -1, "note") for p in (0, 1)]
        request = api.OffsetCommitRequest(group_id, generation, member_id)
        request.topics = [api.OffsetCommitRequestTopic("events", offsets)]
        ask_coordinator(address, GROUP_KEY, group_id, api.OFFSET_COMMIT, request, first_error)

    for number in range(12):
        commit(f"simple-{number % 6}", number)
    protocols = [join_group.JoinGroupRequestProtocol("range", b"subscription")]
    request = join_group.JoinGroupRequest("live", 1_800_000, 60_000, "", "static", "own", protocols)
    joined = ask_coordinator(address, GROUP_KEY, "live", join_group.JOIN_GROUP, request)
    request = sync_group.SyncGroupRequest("live", joined.generation_id, joined.member_id, "static")
    request.protocol_type, request.protocol_name = "own", "range"
    request.assignments = [sync_group.SyncGroupRequestAssignment(joined.member_id, b"assignment")]
    ask_coordinator(address, GROUP_KEY, "live", sync_group.SYNC_GROUP, request)
    commit("live", 30, joined.generation_id, joined.member_id)


def _delete_records(wire, topic, offset):
    api = delete_records
    wanted = api.DeleteRecordsTopic(topic, [api.DeleteRecordsPartition(0, offset)])
    answer = wire.call(api.DELETE_RECORDS, api.DeleteRecordsRequest([wanted], 20_000))
    assert not first_error(answer), answer


def create(kafka, topic, on, config=None):
    ask_controller(kafka, lambda wire: wire.create(topic, on=on, config=config).error_code)
    for index, replicas in enumerate(on):
        wait_for_leader(kafka, replicas[0], topic, index)


def delete_topic(kafka, name):
    def ask(wire):
        request = DeleteTopicsRequest(topic_names=[name], timeout_ms=0)
        error = wire.call(DELETE_TOPICS, request, 5).responses[0].error_code
        return error if error != ErrorCode.REQUEST_TIMED_OUT else 0  # it was not asked to wait

    ask_controller(kafka, ask)


def ask_controller(kafka, ask):
    """`ask` returns an error code, which is NOT_CONTROLLER at all brokers but one."""

    def ask_each():
        errors = []
        for id_ in kafka.running:
            with Wire(kafka.address(id_)) as wire:
                errors.append(ask(wire))
            if not errors[-1]:
                return []
        return errors

    settled(ask_each, bool)
