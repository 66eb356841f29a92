"""Finding the coordinator, and loading and unloading groups as leadership moves."""

import random

import pytest
import trio

from kafkalite.broker.coordination.replay import SLICE_RECORDS
from kafkalite.broker.groups.offsets.records import OffsetCommitValue, OffsetEntry
from kafkalite.broker.log.cleaner import CompactionPolicy, compact
from kafkalite.broker.metadata.model import PartitionState
from kafkalite.broker.metadata.topic_names import OFFSETS_TOPIC
from kafkalite.protocol.errors import ErrorCode as E
from kafkalite.protocol.messages.find_coordinator import FIND_COORDINATOR, FindCoordinatorRequest
from kafkalite.protocol.records import Record, build_batch
from tests.support.groups import SESSION, idle, now_ms
from tests.support.logs import append_as_leader

T0, T1 = ("t", 0), ("t", 1)


async def find(rig, key, version=None, key_type=0):
    request = FindCoordinatorRequest(key, key_type, [key])
    response = await rig.call(FIND_COORDINATOR, request, version)
    (found,) = response.coordinators or [response]
    return E(found.error_code) or (found.node_id, found.host, found.port)


@pytest.mark.parametrize("version", range(7))
async def test_groups_are_hashed_by_the_topic_s_own_partition_count(make_rig, clock, version):
    """KAFKA-2336: the setting changed after the topic was made, and groups lost their offsets."""
    rig = await make_rig({"offsets.topic.num.partitions": 50})
    partitions = rig.cache.topics[OFFSETS_TOPIC].partitions
    partitions.update(dict.fromkeys([1, 2], PartitionState((2,), leader=2)))
    assert await find(rig, "c", version) == (1, "broker-1", 9092)  # its hash is 99
    assert await rig.commit({T0: 1}, group="c") == E.NONE
    assert await find(rig, "d", version) == E.COORDINATOR_NOT_AVAILABLE
    assert await rig.commit({T0: 1}, group="d") == E.NOT_COORDINATOR


async def test_share_groups_and_unknown_kinds_have_no_coordinator(rig, clock):
    assert await find(rig, "id", key_type=2) == E.COORDINATOR_NOT_AVAILABLE
    assert await find(rig, "id", key_type=9) == E.INVALID_REQUEST


async def test_a_stable_group_carries_on_and_its_sessions_start_again(rig, clock):
    silent, alive = await rig.stable(rig.client(), rig.client(instance="a"))
    before = await rig.describe()
    await rig.wait(SESSION - 1)
    await rig.fail_over()
    await rig.wait(SESSION - 1, alive)
    assert await rig.describe() == before
    assert await alive.commit({T0: 1}) == E.NONE
    await rig.wait(2)
    assert await silent.heartbeat() == E.UNKNOWN_MEMBER_ID


async def test_a_loading_coordinator_never_says_that_there_is_no_offset(rig, clock):
    """Consumers would reset. The load lasts until all that it has read is committed."""
    (member,) = await rig.stable(rig.client())
    rig.stall()
    await rig.start(member.commit({T0: 5}))
    await rig.fail_over()
    loading = E.COORDINATOR_LOAD_IN_PROGRESS
    for version in range(10):
        found = await rig.fetch([T0], version)
        assert (found[T0].error_code if version < 2 else found) == loading
    assert await member.commit({T0: 6}) == await rig.list() == await rig.delete() == loading
    assert (await member.join()).error_code == (await rig.describe()).error_code == loading
    assert (await member.sync()).error_code == E.REBALANCE_IN_PROGRESS
    assert await member.heartbeat() == E.NONE
    await rig.flow()
    assert await rig.offsets() == {T0: 5}


@pytest.mark.parametrize("turns", range(8))
async def test_a_load_from_an_earlier_epoch_never_finishes(rig, clock, turns):
    """KAFKA-10614: leadership goes while a load is at any of its stages, and later returns."""
    await rig.commit({T0: 1})
    rig.stall()
    await rig.start(rig.commit({T0: 2}))
    rig.elect()
    for _ in range(turns):
        await trio.lowlevel.checkpoint()
    rig.elect(2)
    rig.log.truncate(1)
    await idle()
    assert await rig.fetch() == E.NOT_COORDINATOR
    await rig.fail_over()
    assert await rig.offsets() == {T0: 1}


async def test_a_load_that_loses_leadership_just_as_it_is_woken_never_finishes(rig, clock):
    """KAFKA-10614."""
    rig.stall()
    await rig.start(rig.commit({T0: 2}))
    await rig.fail_over()
    rig.partition.follower_fetched(2, 1, (0, rig.log.end_offset), trio.current_time())
    rig.elect(2)
    await idle()
    assert await rig.fetch() == E.NOT_COORDINATOR


async def test_waiting_requests_are_sent_to_the_next_coordinator(rig, clock):
    await rig.stable(rig.client())
    leader = rig.client(group="other")
    await leader.join()
    rig.stall()
    requests = rig.client().join(), leader.sync(), rig.commit({T0: 1}, group="simple")
    join, sync, commit = [await rig.start(request) for request in requests]
    rig.elect(2)
    await idle()
    assert join.response.error_code == sync.response.error_code == E.NOT_COORDINATOR
    assert commit.response == E.NOT_COORDINATOR
    assert await rig.list() == []


def append(rig, key, value, **options):
    batch = build_batch([Record(0, now_ms(), key, value)], **options)
    append_as_leader(rig.log, memoryview(batch), 0)


async def test_a_log_that_kafka_wrote_is_loaded(rig, clock):
    """It has no topic ids, and may have old keys and records of kinds that came later."""

    def encoded(key, offset):
        return OffsetEntry("g", key, OffsetCommitValue(offset, -1, "", now_ms())).encode()

    for key in T0, T1, ("gone", 0):
        current, value, _ = encoded(key, 1)
        append(rig, b"\0\0" + current[2:], value)
    append(rig, b"\0\x09later", b"\0\0")
    append(rig, encoded(T1, 1)[0], None)
    transaction = {"producer_id": 1, "producer_epoch": 0, "base_sequence": 0}
    append(rig, *encoded(T0, 99)[:2], is_transactional=True, **transaction)
    await rig.fail_over()
    assert await rig.offsets() == {T0: 1}


async def test_a_damaged_log_is_not_served(rig, clock):
    await rig.commit({T0: 1})
    file = rig.disk.open(rig.log.segments[0].path)
    file.data[-30] ^= 1
    await rig.fail_over()
    assert await rig.fetch() == E.COORDINATOR_LOAD_IN_PROGRESS
    file.data[-30] ^= 1
    await rig.wait(6)
    assert await rig.offsets() == {T0: 1}


async def test_a_load_yields_and_outlasts_a_compaction(make_rig, clock, monkeypatch):
    rig = await make_rig({"log.segment.bytes": 20_000})
    for offset in range(5 * SLICE_RECORDS):
        await rig.commit({("t", offset % 2): offset})
    await rig.commit({("u", 0): 1})
    expected, segments = await rig.offsets(), len(rig.log.segments)
    rig.log.checkpointed = 0, rig.log.end_offset

    compacted, checkpoint = trio.Event(), trio.lowlevel.checkpoint

    async def pause_once():
        monkeypatch.setattr(trio.lowlevel, "checkpoint", checkpoint)
        await compacted.wait()

    monkeypatch.setattr(trio.lowlevel, "checkpoint", pause_once)
    await rig.fail_over()
    assert await rig.fetch() == E.COORDINATOR_LOAD_IN_PROGRESS
    policy = CompactionPolicy(0, 2**62, 0, 2**40, 2**20)
    await compact(rig.log, policy, rig.log.segments[-1].base_offset)
    assert sum(1 for _ in rig.log.batches(0)) < 5 * SLICE_RECORDS / segments * 2
    compacted.set()
    await idle()
    assert await rig.offsets() == expected


@pytest.mark.parametrize("seed", range(20))
async def test_after_any_history_all_is_answered_and_a_replay_equals_live_state(
    make_rig, clock, seed
):
    rng = random.Random(seed)
    rig = await make_rig(
        {
            "offsets.retention.minutes": 1,
            "offsets.retention.check.interval.ms": 7000,
            "group.initial.rebalance.delay.ms": rng.choice([0, 1000]),
            "group.max.size": 3,
        }
    )
    clients = [rig.client(instance=name) for name in (None, None, None, "a", "a", "b")]

    async def take_part(client):
        if (await client.join(rng.choice([5, 9]))).error_code:
            client.id = ""
        else:
            await client.sync()
            await client.commit({key: step})

    async def recreate():
        rig.delete_topic("u")
        rig.create_topic("u")

    async def break_replication():
        rng.choice([rig.stall, rig.stall, rig.freeze])()

    actions = {
        lambda: take_part(rng.choice(clients)): 4,
        lambda: rng.choice(clients).heartbeat(): 2,
        lambda: rng.choice(clients).leave(): 3,
        lambda: rig.commit({key: step}): 3,
        lambda: rig.delete_offsets(key): 1,
        rig.delete: 1,
        recreate: 0.5,
        break_replication: 1,
        rig.flow: 2,
        rig.fail_over: 0.3,
    }
    requests = []
    for step in range(150):  # noqa: B007
        key = rng.choice("tu"), rng.randrange(3)
        (action,) = rng.choices(list(actions), list(actions.values()))
        requests.append(await rig.start(action()))
        await rig.wait(rng.choice([0, 0, 0, 1, 6, 30]))
        if rng.random() < 0.1:
            await rig.flow()
            live = await rig.offsets()
            await rig.fail_over()
            assert await rig.offsets() == live
    await rig.flow()
    await rig.wait(600)
    assert all(request.answered_at is not None for request in requests)
    assert await rig.list() == []
