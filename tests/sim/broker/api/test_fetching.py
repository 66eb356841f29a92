"""What a consumer's fetch returns, and when."""

import logging

import pytest
import trio

from kafkalite.protocol.batch import split_batches
from kafkalite.protocol.messages.fetch import FETCH
from tests.support.logs import make_batch
from tests.support.sim.scenes import T0, play, scenario
from tests.support.sim.wire import ask, send
from tests.support.sim.world import eventually, now_ms
from tests.support.wire import fetch_request

WAIT = 20


async def fetch(world, machine, offset, **options):
    """The headers of the batches, and how long they took."""
    began, topic_id = trio.current_time(), machine.partition("t").topic_id
    options = {"max_wait_ms": WAIT * 1000, "min_bytes": 1} | options
    response = await ask(world, machine, FETCH, fetch_request(topic_id, {0: offset}, **options))
    (answer,) = response.responses[0].partitions
    assert not answer.error_code
    return [header for header, _ in split_batches(answer.records)], trio.current_time() - began


@pytest.mark.parametrize("limits", [{"limit": 100_000}, {"limit": 30_000}, {"max_bytes": 30_000}])
def test_a_backlog_of_min_bytes_is_answered_at_once_though_less_fits(limits):
    async def script(world, a):
        for _ in range(20):
            await send(world, a, make_batch(bytes(15_000)))
        for offset in 0, 13:
            headers, waited = await fetch(world, a, offset, min_bytes=100_000, **limits)
            assert headers[0].base_offset == offset
            assert waited < 1
        headers, waited = await fetch(world, a, 14, min_bytes=100_000, **limits)
        assert headers[0].base_offset == 14
        assert waited >= WAIT

    play(script, 0, 1, (1,), 1, {})


@scenario(
    brokers=1,
    replicas=(1,),
    seeds=[0],
    log_cleanup_policy="compact",
    log_segment_bytes=400,
    log_cleaner_backoff_ms=1000,
    log_cleaner_max_compaction_lag_ms=1000,
    log_cleaner_delete_retention_ms=0,
)
async def test_a_consumer_is_sent_an_empty_batch_only_to_reach_the_end(world, a):
    for number in range(40):  # each producer leaves an empty batch, and so does each segment
        key = b"%d" % number if number % 10 == 9 else b"hot"
        producer = {"producer_id": number, "producer_epoch": 0, "base_sequence": 0}
        await send(world, a, make_batch((key, b"value"), **producer))
    await send(world, a, make_batch((b"hot", None)))
    log = a.partition("t").log
    await eventually(lambda: sum(h.record_count for h in log.headers(0)) == 4, "all is compacted")
    assert sum(not header.record_count for header in log.headers(0)) > 30

    for offset in range(40):
        for limit in 1, 10_000:
            headers, waited = await fetch(world, a, offset, limit=limit)
            assert waited < 1
            live = [each for each in (9, 19, 29, 39) if each >= offset]
            expected = live[:1] if limit == 1 else [*live, 40]
            assert [header.base_offset for header in headers] == expected

    (last,), waited = await fetch(world, a, 40)
    assert (last.next_offset, last.record_count) == (41, 0)
    assert waited >= WAIT  # or KafkaJS, which stays before it, would ask again without a pause
    async with trio.open_nursery() as nursery:
        nursery.start_soon(send, world, a, make_batch((b"new", b"value"), timestamp=now_ms()))
        (new,), waited = await fetch(world, a, 40)
    assert (new.base_offset, waited < 1) == (41, True)


def test_every_deletion_is_logged_with_its_offsets_and_reason(caplog):
    async def script(world, a, b):
        for timestamp in 1000, 1000, *[now_ms()] * 4:
            await send(world, a, make_batch(bytes(100), timestamp=timestamp))
        follower = b.partition("t").log
        await eventually(lambda: follower.start_offset == 2, "the old records are gone")
        async with world.admin() as admin:
            await admin.delete_records(T0, before=3)
            await admin.delete_records(T0, before=3)
            await admin.alter_configs("topic", "t", {"retention.bytes": 100})
        await eventually(lambda: follower.start_offset == 5, "the log has shrunk")

    caplog.set_level(logging.INFO, "kafkalite.broker.log.retention")
    play(
        script, 0, 2, (1, 2), 1, {"log_segment_bytes": 200, "log_retention_check_interval_ms": 900}
    )
    lines = [r.getMessage() for r in caplog.records if r.name == "kafkalite.broker.log.retention"]
    assert lines == [
        "Deleted offsets 0 to 1 of t-0: their timestamps are older than retention.ms=604800000",
        "Deleted offsets 0 to 1 of t-0: its leader has deleted them",
        "Deleted offsets 2 to 2 of t-0: DeleteRecords from User:ANONYMOUS at client",
        "Deleted offsets 2 to 2 of t-0: its leader has deleted them",
        "Deleted offsets 3 to 4 of t-0: the log's 510 bytes are over retention.bytes=100",
        "Deleted offsets 3 to 4 of t-0: its leader has deleted them",
    ]
