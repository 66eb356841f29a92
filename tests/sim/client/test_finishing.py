"""Records that a consumer has handed over count as done only when they are."""

from contextlib import suppress

import pytest
import trio

from kafkalite.client import JSON, BadRecordError, BrokerError, TopicPartition
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.leave_group import LEAVE_GROUP, LeaveGroupRequest, MemberIdentity
from kafkalite.protocol.messages.metadata import METADATA
from kafkalite.protocol.messages.offset_fetch import OFFSET_FETCH
from tests.support.sim.consumers import (
    ONE,
    U0,
    committed,
    committed_values,
    create_u,
    drain,
    recreate,
    warnings,
)
from tests.support.sim.scenes import T0, scenario, write

ONE = ONE | {"transaction_state_log_num_partitions": 1}
WORKER = {"group": "g", "auto_commit": False}


@scenario(**ONE)
async def test_skipping_a_bad_record_loses_nothing_that_an_abort_put_back(world, *_):
    async def copy_to_the_end():
        async with producer.transaction(consumer):
            async for record in consumer:
                await producer.send("u", b"%d" % record.value)
                if record.value == 6:
                    break

    await create_u(world, partitions=1)
    await write(world, b"0", b"1", b"2", b"{", b"4", b"{", b"6")
    skipped = []
    async with (
        world.consumer(value_serializer=JSON, **WORKER) as consumer,
        world.producer(transactional_id="id") as producer,
    ):
        await consumer.subscribe("t")
        for _ in range(3):
            try:
                await copy_to_the_end()
            except BadRecordError as error:
                skipped.append(error.next_offset - 1)
                await consumer.seek(error.partition, error.next_offset)
    assert skipped == [3, 5]
    assert await committed_values(world, U0) == [b"0", b"1", b"2", b"4", b"6"]
    assert await committed(world) == {T0: 7}


@scenario(**ONE)
async def test_an_abort_goes_back_as_far_as_a_seek_within_the_transaction(world, *_):
    await write(world, b"a", b"b", b"c")
    async with world.consumer(**WORKER) as consumer, world.producer(transactional_id="id") as p:
        await consumer.assign([T0])
        await consumer.seek(T0, 2)
        with suppress(KeyError):
            async with p.transaction(consumer):
                await anext(consumer)
                await consumer.seek(T0, 0)
                await anext(consumer)
                raise KeyError
        assert (await anext(consumer)).offset == 0


@scenario(**ONE)
async def test_a_transaction_commits_no_offset_for_a_topic_that_is_gone(world, *_):
    await create_u(world, partitions=1)
    await write(world, b"old")
    await write(world, b"old", topic="u")
    async with (
        world.consumer(**WORKER) as consumer,
        world.producer(transactional_id="id") as producer,
        world.admin() as admin,
    ):
        await consumer.assign([T0, U0])
        with trio.fail_after(10):
            async with producer.transaction(consumer):
                await drain(consumer, 1)
                await admin.delete_topic("u")
                await recreate(world, b"a", b"b")
        await trio.sleep(1)
        assert await committed(world) == {}


@scenario(**ONE)
async def test_a_commit_for_a_misspelt_topic_fails(world, *_):
    async with world.consumer(group="g") as consumer:
        with pytest.raises(BrokerError, match="does not exist"), trio.fail_after(5):
            await consumer.commit({TopicPartition("tt", 0): 1})


async def commit_while_unheard_of(world, *, is_starting):
    """For a second, the coordinator says that no topic exists."""
    await write(world, b"x")
    async with world.consumer(**WORKER) as consumer:
        await consumer.assign([T0])
        await anext(consumer)
        _, coordinator = await consumer._coordinator.find()
        pool, until = consumer._cluster.pool, trio.current_time() + 1
        call = pool.call

        async def call_in_ignorance(address, api, request, **options):
            response = await call(address, api, request, **options)
            if address == coordinator and trio.current_time() < until:
                for topic in response.topics if api is METADATA else ():
                    topic.error_code = ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
                if is_starting and api is OFFSET_FETCH:
                    response.error_code = ErrorCode.NOT_COORDINATOR
            return response

        pool.call = call_in_ignorance
        await consumer.commit()
    return await committed(world)


@scenario(seeds=[0])
async def test_a_coordinator_that_is_behind_does_not_cause_a_commit_to_be_dropped(world, *_):
    assert await commit_while_unheard_of(world, is_starting=False) == {T0: 1}


@scenario(**ONE)
async def test_a_lone_broker_that_is_starting_does_not_cause_a_commit_to_be_dropped(world, *_):
    assert await commit_while_unheard_of(world, is_starting=True) == {T0: 1}


async def work_through_a_slow_record(world, **callbacks):
    await write(world, b"quick", b"quick", b"slow", b"last")
    seen = []
    async with world.consumer(group="g", max_poll_interval=1) as consumer:
        await consumer.subscribe("t", **callbacks)
        async for record in consumer:
            seen.append(record.offset)
            if record.value == b"last" or len(seen) == 5:
                break
            await trio.sleep(3 if record.value == b"slow" else 0)
    return seen


@scenario(**ONE)
async def test_a_record_that_outlasts_the_poll_interval_is_reported_and_not_repeated(world, *_):
    with warnings() as said:
        assert await work_through_a_slow_record(world) == [0, 1, 2, 3]
    (line,) = said
    assert "1 s (max_poll_interval). It was handed t-0 from offset 2" in line
    assert await committed(world) == {T0: 4}


@scenario(**ONE)
async def test_a_slow_record_is_repeated_if_on_lose_may_have_discarded_the_work(world, *_):
    async def on_lose(partitions):
        pass

    assert await work_through_a_slow_record(world, on_lose=on_lose) == [0, 1, 2, 2, 2]


@scenario(**ONE)
async def test_an_offset_that_was_set_during_a_slow_record_is_obeyed(world, *_):
    await write(world, b"quick", b"slow")
    async with world.consumer(group="g", max_poll_interval=1) as consumer, world.admin() as admin:
        await consumer.subscribe("t")
        assert [(await anext(consumer)).offset for _ in range(2)] == [0, 1]
        await trio.sleep(3)
        assert await committed(world) == {T0: 1}
        await admin.alter_group_offsets("g", {T0: 0})
        assert (await anext(consumer)).offset == 0


async def work_for_ever_on_the_second(consumer):
    async def on_revoke(partitions):
        await consumer.commit()

    await consumer.subscribe("t", on_revoke=on_revoke)
    async for record in consumer:
        await trio.sleep(1000 * record.offset)


@scenario(**ONE)
async def test_closing_does_not_commit_a_record_that_another_task_was_working_on(world, *_):
    await write(world, b"a", b"b")
    async with world.consumer(group="g") as consumer, trio.open_nursery() as nursery:
        nursery.start_soon(work_for_ever_on_the_second, consumer)
        await trio.sleep(2)
        nursery.cancel_scope.cancel()
    assert await committed(world) == {T0: 1}


@scenario(**ONE)
async def test_closing_does_not_commit_a_record_that_a_timeout_cut_short(world, *_):
    await write(world, b"a", b"b")
    async with world.consumer(group="g") as consumer:
        with trio.move_on_after(2):
            await work_for_ever_on_the_second(consumer)
    assert await committed(world) == {T0: 1}


@scenario(**ONE)
async def test_closing_commits_the_record_of_a_break_but_not_of_a_caught_exception(world, *_):
    await write(world, b"a", b"b", b"c")
    for fails, expected in (True, 1), (False, 2):
        async with world.consumer(group="g") as consumer:
            await consumer.subscribe("t")
            with suppress(KeyError):
                async for record in consumer:
                    if record.offset == 1:
                        if fails:
                            raise KeyError
                        break
        assert await committed(world) == {T0: expected}


@scenario(**ONE)
async def test_a_failed_automatic_commit_and_a_lost_place_are_warned_of(world, machine):
    await write(world, b"a")
    async with world.consumer(group="g", timeout=1, auto_commit_interval=1) as consumer:
        await consumer.subscribe("t")
        await anext(consumer)
        await machine.kill()
        with warnings() as said:
            await drain(consumer, 12)
    assert sum(line.startswith("An automatic commit failed.") for line in said) == 1
    assert sum(line.startswith("Giving up the partitions of group 'g'") for line in said) == 1


@scenario(**ONE)
async def test_a_member_that_its_group_has_dropped_says_so(world, *_):
    async with world.consumer(group="g") as consumer:
        await consumer.subscribe("t")
        await drain(consumer, 2)
        member = MemberIdentity(consumer._subscriber.member().id)
        with warnings() as said:
            await consumer._coordinator.call(LEAVE_GROUP, LeaveGroupRequest("g", members=[member]))
            await drain(consumer, 2)
    assert [line.endswith("since the last commit may be read again.") for line in said] == [True]


@scenario(**ONE)
async def test_closing_ends_the_poll_of_another_task(world, *_):
    async def poll():
        with pytest.raises(RuntimeError, match="closed"):
            await consumer.poll()

    with trio.fail_after(10):
        async with trio.open_nursery() as nursery, world.consumer() as consumer:
            await consumer.subscribe("t")
            nursery.start_soon(poll)
            await trio.sleep(1)


@scenario(**ONE)
async def test_reading_starts_from_a_commit_that_came_before_the_position_was_known(world, *_):
    await write(world, *[b"x"] * 10)
    for step in range(30):
        async with world.admin() as admin:
            await admin.alter_group_offsets("g", {T0: 7})
        async with world.consumer(group="g") as consumer:
            await consumer.assign([T0])
            await trio.sleep(step / 4000)
            if consumer._cursor(T0).position is not None:
                break
            await consumer.commit({T0: 2})
            async for record in consumer:
                assert record.offset == 2
                break
        assert await committed(world) == {T0: 3}
    assert step > 1
