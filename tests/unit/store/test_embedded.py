"""What only the embedded store offers. Its ZooKeeper semantics are in the contract suite."""

import random
import threading
from functools import partial

import pytest
import trio
import trio.testing

from kafkalite.store.embedded import EmbeddedZooKeeper
from kafkalite.store.interface import ConnectionLost, Create, SessionExpired, Set, Unreachable


@pytest.fixture
def server():
    return EmbeddedZooKeeper()


async def seconds_until_gone(store, path):
    start, gone = trio.current_time(), trio.Event()
    assert await store.get(path, gone.set)
    await gone.wait()
    assert await store.get(path) is None
    return trio.current_time() - start


async def test_a_cut_session_expires_on_time_and_its_owner_learns_after_healing(
    autojump_clock, server
):
    client = server.client(session_timeout=4)
    async with client.connect() as store, server.client().connect() as observer:
        await store.write(Create("/e", ephemeral=True))
        client.cut()
        assert await seconds_until_gone(observer, "/e") == 4
        with trio.move_on_after(100) as unaware:
            await store.wait_expired()
        assert unaware.cancelled_caught
        client.heal()
        with pytest.raises(SessionExpired):
            await store.get("/")


async def test_each_cut_starts_the_timeout_afresh(autojump_clock, server):
    client = server.client(session_timeout=4)
    async with client.connect() as store, server.client().connect() as observer:
        await store.write(Create("/e", ephemeral=True))
        client.cut()
        await trio.sleep(3)
        client.heal()
        await trio.sleep(0.5)
        client.cut()
        assert await seconds_until_gone(observer, "/e") == 4


@pytest.mark.parametrize(("cut_after", "applied"), [(0.5, False), (1.5, True)])
async def test_a_write_in_flight_at_a_cut_applies_only_if_it_had_arrived(
    autojump_clock, server, cut_after, applied
):
    client = server.client(latency=lambda: 1.0)

    async def cut():
        await trio.sleep(cut_after)
        client.cut()

    async with client.connect() as store, trio.open_nursery() as nursery:
        nursery.start_soon(cut)
        with pytest.raises(ConnectionLost):
            await store.write(Create("/a"))
        client.heal()
        assert (await store.get("/a") is not None) == applied


async def test_connecting_over_a_cut_link_times_out(autojump_clock, server):
    client = server.client(connection_timeout=2)
    client.cut()
    with pytest.raises(Unreachable, match="within 2 s"):
        async with client.connect():
            pass
    assert trio.current_time() == 2


async def test_connecting_outlasts_a_cut_longer_than_a_session(autojump_clock, server):
    client = server.client(session_timeout=1, connection_timeout=10, latency=lambda: 0.25)

    async def outage():
        await trio.sleep(0.3)  # the server has granted the session, and its reply is on the way
        client.cut()
        await trio.sleep(5)
        client.heal()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(outage)
        async with client.connect() as store:
            await store.write(Create("/e", ephemeral=True))
            assert (await store.get("/e")).ephemeral_owner == store.session_id


@pytest.mark.parametrize("fault", ["cut", "crash"])
async def test_a_session_left_over_a_dead_link_lingers(autojump_clock, server, fault):
    client = server.client(session_timeout=4)
    async with client.connect() as store:
        await store.write(Create("/e", ephemeral=True))
        getattr(client, fault)()
    async with server.client().connect() as observer:
        assert await seconds_until_gone(observer, "/e") == 4


async def test_a_crashed_client_hears_nothing_and_does_nothing(autojump_clock, server):
    client, fired = server.client(), trio.Event()
    async with client.connect() as store, server.client().connect() as observer:
        await store.get("/a", fired.set)
        client.crash()
        client.heal()
        client.expire()
        await observer.write(Create("/a"))
        with trio.move_on_after(100) as stuck:
            await store.write(Create("/b"))
        assert stuck.cancelled_caught
        assert not fired.is_set()
        assert await observer.get("/b") is None


async def test_a_client_can_connect_again_after_expiry(autojump_clock, server):
    client = server.client()
    async with client.connect() as first:
        client.expire()
        await first.wait_expired()
    async with client.connect() as second:
        assert second.session_id != first.session_id
        assert await second.children("/") == []


async def test_a_lost_reply_waits_for_a_write_and_strikes_once(autojump_clock, server):
    client = server.client()
    async with client.connect() as store:
        client.lose_next_reply(applied=False)
        assert await store.get("/a") is None
        with pytest.raises(ConnectionLost):
            await store.write(Create("/a"))
        await store.write(Create("/a"))


async def test_latency_is_paid_each_way_and_once_for_a_pipeline(autojump_clock, server):
    async with server.client(latency=lambda: 0.25).connect() as store:
        start = trio.current_time()
        await store.get_many([f"/{n}" for n in range(100)])
        assert trio.current_time() - start == 0.5


async def test_uneven_latency_does_not_reorder_a_session(autojump_clock, server):
    client = server.client(latency=random.Random(1).random)
    async with client.connect() as store:
        await store.write(Create("/a"))
        async with trio.open_nursery() as nursery:
            for version in range(50):
                nursery.start_soon(store.write, Set("/a", b"", version))
                await trio.sleep(0.001)
        assert (await store.get("/a")).version == 50


@pytest.mark.parametrize(("read", "expected"), [("get", b"new"), ("children", ["child"])])
async def test_a_node_created_while_a_watch_is_being_set_on_it_is_seen(
    autojump_clock, server, read, expected
):
    async def create(other):
        await trio.sleep(1.5)  # after the read has found nothing, before the watch arrives
        await other.write(Create("/a", b"new"), Create("/a/child"))

    slow = server.client(latency=lambda: 1.0)
    async with slow.connect() as store, server.client().connect() as other:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(create, other)
            found = await getattr(store, read)("/a", lambda: None)
        assert getattr(found, "data", found) == expected


def history(seed):
    """Race three clients through random faults, and record all that they see."""
    rng, seen, threads = random.Random(seed), [], threading.active_count()

    async def work(server, number):
        client = server.client(session_timeout=1, latency=lambda: rng.uniform(0, 0.1))
        faults = [client.expire, partial(client.lose_next_reply, True)] + [lambda: None] * 8
        await trio.sleep(number / 7)
        for _ in range(10):
            try:
                async with client.connect() as store:
                    for _ in range(5):
                        rng.choice(faults)()
                        await store.write(Create(f"/{number}-", ephemeral=True, sequential=True))
                        names = await store.children("/", partial(seen.append, number))
                        seen.append((trio.current_time(), names))
            except (ConnectionLost, SessionExpired) as error:
                seen.append(str(error))
        assert threading.active_count() <= threads

    async def main():
        server = EmbeddedZooKeeper()
        async with trio.open_nursery() as nursery:
            for number in range(3):
                nursery.start_soon(work, server, number)

    trio.run(main, clock=trio.testing.MockClock(autojump_threshold=0))
    return seen


def test_a_seed_replays_exactly():
    assert history(1) == history(1)
    assert history(1) != history(2)
