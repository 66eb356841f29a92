"""What becomes of Kafka's logs."""

import itertools

import pytest

from kafkalite.broker.log.cleaner import CompactionPolicy, compact
from kafkalite.broker.log.log import Log
from kafkalite.broker.log.scrub import Scrubber
from kafkalite.broker.log.state_file import UnusableData
from kafkalite.protocol.batch import read_header, split_batches
from kafkalite.protocol.errors import ApiError
from kafkalite.protocol.ids import format_id
from tests.support.kafka_data import LOG, TOPIC_ID, Stopped, at, by, marker_at, snapshot, table
from tests.support.logs import records_in
from tests.support.sim.disk import Killed

# Gaps at the start, inside a segment, after one, and before the empty one that is being written.
COMPACTED = {
    0: [],
    10: [at(13, b"a"), at(15, b"b", epoch=2)],
    20: [],
    30: [at(31, b"c", epoch=2)],
    40: [],
}


def consume(log):
    offset, found = log.start_offset, []
    while offset < log.end_offset:
        parts = log.read(offset, log.end_offset, 2**20)
        found += [(record.offset, record.value) for record in records_in(parts)]
        offset = max(header.next_offset for header, _ in split_batches(b"".join(parts)))
    return found


@pytest.mark.parametrize("committed", [0, 40])
async def test_a_compacted_log_is_read_across_its_gaps(committed):
    kafka = await Stopped.with_log(COMPACTED, committed=committed)
    kafka.put("t-0/leader-epoch-checkpoint", table("0 0", "2 14"))
    log = await kafka.log()
    await Scrubber().scrub(log)
    assert consume(log) == [(13, b"a"), (15, b"b"), (31, b"c")]
    assert (log.start_offset, log.high_watermark, log.end_offset, log.damage) == (0, 40, 40, None)
    assert log.epochs.end_of(0, 40) == (0, 14)


async def test_compaction_goes_on_where_kafka_left_off():
    segments = {0: [at(3, b"old", key=b"k")], 10: [], 20: [at(20, b"new", key=b"k")], 21: []}
    kafka = await Stopped.with_log(segments)
    kafka.put("cleaner-offset-checkpoint", table("t 0 20"))
    log = await kafka.log()
    assert log.compaction.cleaned_offset == 20
    await compact(log, CompactionPolicy(0, 2**62, 0, 0, 2**20), 21)
    assert consume(log) == consume(Log(log.storage, LOG)) == [(20, b"new")]


@pytest.mark.parametrize("cleaned", [0, 2])
async def test_a_gap_that_the_cleaner_does_not_explain_is_pointed_out(cleaned, caplog):
    kafka = await Stopped.with_log({0: [at(0, b"a")], 2: [at(2, b"c")]})
    kafka.put("cleaner-offset-checkpoint", table(f"t 0 {cleaned}"))
    await kafka.log()
    assert ("no segment for offsets 1 to 1" in caplog.text) == (cleaned == 0)


async def test_an_uncommitted_batch_after_a_gap_is_kept():
    kafka = await Stopped.with_log({0: [at(0, b"a"), at(5, b"b")]}, committed=5)
    log = await kafka.log()
    assert (consume(log), log.high_watermark) == ([(0, b"a"), (5, b"b")], 5)


@pytest.mark.parametrize("epochs", [b"", b"nonsense", table("0 0"), table("3 1")], ids=bytes.hex)
async def test_leader_epochs_come_from_the_batches_if_kafkas_list_is_wrong(epochs):
    kafka = await Stopped.with_log({0: [at(0, b"a"), at(1, b"b", epoch=3)]})
    kafka.put("t-0/leader-epoch-checkpoint", epochs)
    assert (await kafka.log()).epochs.between(0, 2) == [(0, 0), (3, 1)]


async def test_the_start_offset_may_be_inside_a_batch():
    kafka = await Stopped.with_log({0: [at(0, b"a", b"b", b"c")]}, start=2, committed=0)
    log = await kafka.log()
    assert (log.start_offset, log.high_watermark, log.end_offset) == (2, 2, 3)


async def test_preallocated_space_is_trimmed():
    kafka = await Stopped.with_log({0: [at(0, b"a")]})
    kafka.put(f"t-0/{0:020d}.log", at(0, b"a") + bytes(5000))
    assert (await kafka.log()).segments[0].size == len(at(0, b"a"))


async def test_producers_outlive_their_records_but_not_their_expiry():
    kafka = await Stopped.with_log({8: [at(8, b"x", **by(2, 0))]}, start=8)
    kafka.put(f"t-0/{9:020d}.snapshot", snapshot((1, 0, 7, 2, -1)))  # its sequence has wrapped
    producers = (await kafka.log()).producers
    assert list(producers.states) == [1]
    assert producers.check(read_header(at(0, b"a", b"b", **by(1, 2**31 - 1)))).base_offset == 6
    with pytest.raises(ApiError, match="1 is next"):
        producers.check(read_header(at(0, b"a", **by(1, 5))))


@pytest.mark.parametrize("last_snapshot", [snapshot((1, 4, 4, 1, -1)), b"damaged" * 9], ids=len)
async def test_all_batches_that_may_be_in_flight_are_remembered(last_snapshot):
    batches = [at(n, b"v", **by(1, n)) for n in range(5)]
    kafka = await Stopped.with_log({0: batches})
    kafka.put(f"t-0/{5:020d}.snapshot", last_snapshot)
    producers = (await kafka.log()).producers
    assert [producers.check(read_header(batch)).base_offset for batch in batches] == [*range(5)]


async def test_what_is_above_the_high_watermark_can_be_taken_back():
    in_transaction = by(2, 0, is_transactional=True)
    batches = [
        at(4, b"t", **in_transaction),
        at(5, b"a", **by(1, 4)),
        marker_at(6, 2, commit=False),
    ]
    kafka = await Stopped.with_log({4: batches}, start=4, committed=5)
    kafka.put(f"t-0/{4:020d}.snapshot", snapshot((1, 3, 3, 1, -1)))
    kafka.put(f"t-0/{7:020d}.snapshot", snapshot((1, 4, 5, 1, -1), (2, 0, 4, 1, -1)))
    log = await kafka.log()
    assert (log.producers.state_of(1).last_sequence, len(log.producers.aborts.before(7))) == (4, 1)
    log.truncate(5)
    assert (log.producers.state_of(1).last_sequence, log.producers.aborts.before(7)) == (3, [])
    assert log.producers.state_of(2).transaction_start == log.stable_offset == 4


async def test_aborted_and_open_transactions():
    first, second = (by(id_, 0, is_transactional=True) for id_ in (1, 2))
    batches = [at(0, b"a", **first), at(1, b"b", **second), marker_at(2, 1, commit=False)]
    kafka = await Stopped.with_log({0: batches})
    kafka.put(f"t-0/{3:020d}.snapshot", snapshot((1, 0, 0, 1, -1), (2, 0, 1, 1, 1)))
    log = await kafka.log()
    assert [(a.producer_id, a.first_offset) for a in log.producers.aborts.before(3)] == [(1, 0)]
    assert log.stable_offset == 1


async def test_kafkas_own_files_go_and_other_peoples_stay():
    kafka = await Stopped.with_log({0: [at(0, b"a")]})
    suffixes = ("timeindex", "txnindex", "snapshot", "log.deleted", "index.cleaned", "idx")
    for name in [*(f"t-0/{7:020d}.{suffix}" for suffix in suffixes), "t-0/notes", "lost+found/x"]:
        kafka.put(name, b"")
    for name in f"old-0.{'01' * 16}-delete/x", "photos-2024/x.index", "to-delete/x", "notes-1":
        kafka.put(name, b"")
    await kafka.log()
    assert kafka.disk.names("/data") == [
        "broker.checkpoint",
        "lost+found",
        "meta.properties",
        "notes-1",
        "photos-2024",
        "t-0",
        "to-delete",
    ]
    assert kafka.disk.names("/data/photos-2024") == ["x.index"]
    ours = [f"{0:020d}.log", "notes", "partition.checkpoint", "partition.metadata"]
    assert kafka.disk.names(LOG) == ours
    assert "/isr_change_notification" not in await kafka.znodes()


async def test_a_log_that_zookeeper_does_not_know_is_set_aside_unread():
    kafka = await Stopped.with_log({0: []})
    kafka.put(f"other-0/{0:020d}.log", b"anything")
    await kafka.log()
    (stray,) = [name for name in kafka.disk.names("/data") if name.startswith("other")]
    assert stray.endswith("-stray")
    assert kafka.disk.read(f"/data/{stray}/{0:020d}.log") == b"anything"


async def delete_and_create_again(kafka):
    """As brokers may that have been taken over already."""
    deletion = f"/kafkalite/deleted_topics/{format_id(TOPIC_ID)}"
    await kafka.set_znode(deletion, {"name": "t", "brokers": [1]})
    await kafka.set_topic(topic_id=format_id(b"n" * 16))


@pytest.mark.parametrize("has_id", [True, False])
async def test_a_log_does_not_pass_for_that_of_a_topic_made_since(has_id):
    kafka = await Stopped.with_log({0: [at(0, b"a")]}, isr=(2,))
    if not has_id:
        kafka.disk.remove(f"{LOG}/partition.metadata")
    await delete_and_create_again(kafka)
    assert not (await kafka.take_over()).logs
    left = set(kafka.disk.names("/data")) - {"broker.checkpoint", "meta.properties"}
    assert [name.endswith("-stray") for name in left] == ([] if has_id else [True])


async def test_nor_for_that_of_a_topic_made_during_the_inspection():
    kafka = await Stopped.with_log({0: [at(0, b"a")]}, isr=(2,))
    kafka.disk.remove(f"{LOG}/partition.metadata")
    await kafka.set_topic()
    with pytest.raises(UnusableData, match="Start again"):
        await kafka.take_over(after_inspection=lambda: delete_and_create_again(kafka))
    assert not (await kafka.take_over()).logs


@pytest.mark.parametrize(("isr", "is_suspect"), [((1, 2), True), ((2,), False)])
async def test_a_missing_log_matters_if_the_cluster_counts_on_it(isr, is_suspect):
    kafka = await Stopped.with_log({0: [at(0, b"a")]}, isr=isr)
    kafka.disk.rename(LOG, f"{LOG}.0123-delete")
    assert (await kafka.take_over()).may_have_lost_data == is_suspect


@pytest.mark.parametrize("power_cut", [False, True])
async def test_a_kill_at_any_step_changes_nothing_in_the_end(power_cut, autojump_clock):
    async def stopped(seed):
        kafka = await Stopped.with_log(
            COMPACTED | {40: [at(40, b"d", epoch=2)]}, start=14, seed=seed
        )
        kafka.put(f"t-0/{41:020d}.snapshot", snapshot((1, 3, 3, 1, -1)))
        kafka.disk.remove(f"{LOG}/partition.metadata")
        await kafka.set_topic()
        kafka.disk.sync_now("/", *kafka.files())
        return kafka

    def outcome(kafka, log):
        offsets = log.start_offset, log.high_watermark, log.end_offset
        return consume(log), offsets, log.producers.states, list(kafka.files())

    undisturbed = await stopped(0)
    expected = outcome(undisturbed, await undisturbed.log())
    for steps in itertools.count():
        kafka = await stopped(steps)
        kafka.disk.steps_until_killed = steps
        try:
            await kafka.take_over()
            break
        except Killed:
            kafka.disk.steps_until_killed = None
        if power_cut:
            kafka.disk.lose_power()
        directory = await kafka.take_over()
        stored = directory.logs["t", 0]
        assert outcome(kafka, stored.log) == expected
        assert not directory.may_have_lost_data
        assert (
            format_id(stored.topic_id).encode() in (await kafka.znodes())["/brokers/topics/t"].data
        )
    assert steps > 30


async def test_several_directories_are_taken_over_whenever_a_kill_comes(autojump_clock):
    paths = "/more", "/data"
    for steps in itertools.count():
        kafka = await Stopped.with_log({0: [at(0, b"a")]})
        kafka.disk.make_directory("/more")
        for name in "meta.properties", ".kafka_cleanshutdown", "recovery-point-offset-checkpoint":
            kafka.disk.create(f"/more/{name}", kafka.disk.read(f"/data/{name}"))
        kafka.disk.steps_until_killed, was_killed = steps, False
        try:
            await kafka.take_over(paths=paths[::-1])
        except Killed:
            was_killed = True
        kafka.disk.steps_until_killed = None
        for order in paths, paths[::-1]:  # neither misses the log that the other has
            directory = await kafka.take_over(paths=order)
            assert not directory.may_have_lost_data
            assert kafka.disk.read(f"{order[0]}/recovery-point-offset-checkpoint") is None
        assert directory.logs["t", 0].log.high_watermark == 1
        if not was_killed:
            break
    assert steps > 15
