"""`CompactedTopic`, as a counter that several servers share."""

import contextlib
import uuid

import pytest
import trio

from kafkalite import compacted
from kafkalite.client import Admin, Producer, UnavailableError
from kafkalite.compacted import CompactedTopic, UnfitTopic
from kafkalite.testing import Cluster


class Counter:
    def __init__(self, bootstrap, name, **options):
        self.seen = []
        self.topic = CompactedTopic(bootstrap, name, self._apply, **options)

    def _apply(self, key, value, offset):
        self.seen.append(value and int(value))

    async def next(self, meanwhile=trio.lowlevel.checkpoint):
        async def decide():
            number = self.seen[-1] + 1 if self.seen else 1
            await meanwhile()
            return [(b"%d" % number, b"%d" % number)], number

        return await self.topic.write(decide)


@contextlib.asynccontextmanager
async def counters(bootstrap, name, count, **options):
    made = [Counter(bootstrap, name, **options) for _ in range(count)]
    async with trio.open_nursery() as running:
        async with trio.open_nursery() as starting:  # They race to create the topic.
            for each in made:
                starting.start_soon(running.start, each.topic.run)
        yield made
        running.cancel_scope.cancel()


async def test_writers_at_once_each_get_a_number_of_their_own(bootstrap, topic):
    given = []

    async def count(counter):
        for _ in range(4):
            given.append(await counter.next())

    async with counters(bootstrap, topic, 3) as made, trio.open_nursery() as nursery:
        for each in made * 2:
            nursery.start_soon(count, each)
    async with counters(bootstrap, topic, 1) as (later,):
        assert later.seen == sorted(given) == list(range(1, 25))


@pytest.mark.parametrize("is_fenced", [True, False])
async def test_only_fencing_stops_a_stale_decision(bootstrap, topic, monkeypatch, is_fenced):
    def unfenced(**options):
        return Producer(**options | {"transactional_id": uuid.uuid4().hex})

    async def overtake():
        if len(given) < 3:
            given.append(await quick.next())

    if not is_fenced:
        monkeypatch.setattr(compacted, "Producer", unfenced)
    async with counters(bootstrap, topic, 2) as (slow, quick):
        given = [await slow.next()]
        given.append(await slow.next(overtake))
    assert (len(set(given)) == len(given)) == is_fenced


async def test_what_a_dead_writer_left_open_is_never_seen(bootstrap, topic):
    async with counters(bootstrap, topic, 1) as (counter,):
        with contextlib.suppress(compacted.BrokerError):  # It is fenced, so it cannot commit.
            dead = Producer(bootstrap, transactional_id=f"kafkalite-{topic}")
            async with dead, dead.transaction():
                await (await dead.send(topic, b"77", key=b"77")).wait()
                await counter.next()
        assert await counter.next() == 2
        assert counter.seen == [1, 2]


async def test_a_decision_that_raises_or_changes_nothing_stores_nothing(bootstrap, topic):
    async def refuse():
        raise LookupError

    async def nothing():
        return [], "as it was"

    async with counters(bootstrap, topic, 1) as (counter,):
        with pytest.raises(LookupError):
            await counter.topic.write(refuse)
        assert await counter.topic.write(nothing) == "as it was"
        assert counter.topic.position == 0


async def test_changes_are_stored_all_or_none(bootstrap, topic):
    async def too_large():
        return [(b"a", b"7"), (b"b", b"8" * 2_000_000)], None

    async with counters(bootstrap, topic, 1) as (counter,):
        with pytest.raises(compacted.KafkaError):
            await counter.topic.write(too_large)
        assert await counter.next() == 1
        assert counter.seen == [1]


@pytest.mark.parametrize(
    ("partitions", "policy", "words"),
    [(2, "compact", "one partition"), (1, "compact,delete", "would expire")],
)
async def test_a_topic_that_could_lose_state_is_refused(
    bootstrap, topic, partitions, policy, words
):
    async with Admin(bootstrap) as admin:
        await admin.create_topic(topic, partitions=partitions, configs={"cleanup.policy": policy})
    with pytest.RaisesGroup(pytest.RaisesExc(UnfitTopic, match=words), flatten_subgroups=True):
        await Counter(bootstrap, topic).topic.run()


@pytest.mark.parametrize("api", ["Produce", "EndTxn"])
async def test_a_write_whose_reply_is_lost_is_stored_once(api):
    with Cluster(1) as cluster:
        async with counters(cluster.bootstrap_servers, "state", 1) as (counter,):
            await counter.next()
            fault = cluster.drop_replies(api)
            assert [await counter.next(), await counter.next()] == [2, 3]
            assert (counter.seen, fault.hits) == ([1, 2, 3], 1)


async def test_a_write_fails_while_kafka_is_down_and_works_afterwards():
    with Cluster(1) as cluster:
        async with counters(cluster.bootstrap_servers, "state", 1, timeout=2) as (counter,):
            await counter.next()
            await trio.to_thread.run_sync(cluster.kill, 1)
            with pytest.raises(UnavailableError):
                await counter.next()
            await trio.to_thread.run_sync(cluster.start, 1)
            with trio.fail_after(60):
                while len(counter.seen) < 2:
                    with contextlib.suppress(UnavailableError):
                        await counter.next()
            assert counter.seen == [1, 2]


async def test_the_rights_that_the_docs_name_are_enough():
    rights = [("topic", "state", each) for each in ("create", "read", "write", "describe_configs")]
    with Cluster(1, secure=True) as cluster:
        user = cluster.add_user("server", *rights, ("transactional_id", "kafkalite-state", "write"))
        async with counters(cluster.bootstrap_servers, "state", 1, security=user.security) as made:
            assert await made[0].next() == 1
