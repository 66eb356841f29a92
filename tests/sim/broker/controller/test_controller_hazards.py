"""Ways in which controllers and ZooKeeper sessions have gone wrong, on whole brokers."""

import contextlib

import msgspec
import pytest
import trio

from kafkalite.broker.controller.writes import Writer
from kafkalite.broker.metadata import znodes
from kafkalite.broker.metadata.control import AdminRequest, ClusterUpdate, ElectLeader
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.store.interface import Delete
from tests.support.history import Violation
from tests.support.sim.scenes import accept_the_loss, read, scenario, until_isr, until_led_by, write
from tests.support.sim.world import DATA_DIRECTORY, eventually


async def znode(world, path):
    async with world.zookeeper.client().connect() as store:
        return await store.get(path)


def logs_on(machine):
    return [name for name in machine.disk.names(DATA_DIRECTORY) if name.startswith("t-")]


@scenario(brokers=4)
async def test_a_deposed_controller_that_has_not_heard_yet_stores_nothing(world, a, b, c, old):
    """KAFKA-14154: its session lives on, and a request reaches it before the news does."""
    await a.stop()
    a.start()
    await world.settle()
    old.store_delay = 1
    async with world.zookeeper.client().connect() as store:
        await store.write(Delete(znodes.CONTROLLER))
    await eventually(lambda: a.broker.services.cache.controller_id != old.id, "it is replaced", 0.5)
    request = AdminRequest([ElectLeader(("t", 0), unclean=False)])
    with contextlib.suppress(ApiError):
        await old.broker.services.election.controller.administer(request)
    await trio.sleep(5)


@scenario(brokers=4)
async def test_a_paused_controller_changes_nothing_when_it_wakes(world, a, b, c, old):
    """KAFKA-6082."""
    old.pause()
    await eventually(
        lambda: a.broker.services.cache.controller_id != old.id, "it is replaced", 6 + 2
    )
    await a.kill()
    await until_led_by(world, b)
    state = await znode(world, znodes.state_path(("t", 0)))
    old.resume()
    await eventually(lambda: old.id in b.broker.services.cache.brokers, "it has registered again")
    assert await znode(world, znodes.state_path(("t", 0))) == state
    with pytest.raises(ApiError, match="controller"):
        _ = old.broker.services.election.controller


@scenario()
async def test_updates_from_an_older_controller_or_for_an_older_life_are_refused(world, a, b, c):
    """KIP-380, and KAFKA-9839: one for a newer life is accepted."""
    cache = a.broker.services.cache
    brokers, topics = list(cache.brokers.values()), list(cache.topics.values())
    update = ClusterUpdate(3, 1, 10**6, a.id, cache.broker_epoch + 1, True, brokers, {}, topics, [])
    for stale, code in [
        ({"controller_epoch": 0}, ErrorCode.STALE_CONTROLLER_EPOCH),
        ({"sequence": 0}, ErrorCode.STALE_CONTROLLER_EPOCH),
        ({"broker_epoch": cache.broker_epoch - 1}, ErrorCode.STALE_BROKER_EPOCH),
    ]:
        deletion = msgspec.structs.replace(update, deleted_topic_ids=[topics[0].id], **stale)
        with pytest.raises(ApiError) as refusal:
            a.broker.services.replicas.apply(deletion)
        assert (refusal.value.code, logs_on(a)) == (code, ["t-0"])
    a.broker.services.replicas.apply(update)


@scenario(brokers=1, replicas=(1,))
async def test_an_instant_restart_replaces_its_predecessors_znodes(world, a):
    """KAFKA-1387: there is no peer to evict the old session, and no need to wait for it."""
    await write(world, b"kept")
    await a.kill()
    a.start()
    await eventually(world.is_healthy, "it serves again", within=1)
    assert await read(world) == [b"kept"]


@scenario(brokers=1, replicas=(1,))
async def test_another_directory_must_wait_for_the_old_session_to_expire(world, a):
    await a.lose_power(wipe=True)
    a.start()
    await trio.sleep(5)
    assert a.broker is None
    await accept_the_loss(world, a)
    await world.settle()


@pytest.mark.parametrize("applied", [False, True])
def test_a_write_whose_reply_is_lost_is_read_back(applied):
    """KAFKA-7165 and KAFKA-1382: first for a registration, then for a leader election."""

    @scenario()
    async def script(world, a, b, c):
        await b.kill()
        b.start()
        b.store.lose_next_reply(applied)
        await world.settle()
        c.store.lose_next_reply(applied)
        await a.kill()
        await until_led_by(world, b, within=1)
        assert world.state("t").leader_epoch == 1
        await write(world, b"v")

    script()


@scenario()
async def test_leaders_serve_on_without_zookeeper_and_everyone_registers_again(world, a, b, c):
    """KAFKA-5473."""
    async with world.producer() as producer:
        await (await producer.send("t", b"before")).wait()
        for machine in (a, b, c):
            machine.cut_store()
        await trio.sleep(60)
        await (await producer.send("t", b"during")).wait()
    assert await world.controller() is None
    epochs = a.broker.services.cache.brokers
    world.heal()
    await eventually(lambda: a.broker.services.cache.brokers != epochs, "they are back")
    await world.settle()
    await write(world, b"after")
    assert await read(world) == [b"before", b"during", b"after"]


@scenario()
async def test_a_death_during_a_short_disconnection_is_not_missed(world, a, b, c):
    """kazoo drops its watches on every disconnect, even when the session survives."""
    await a.lose_power()
    await trio.sleep(4)
    c.cut_store()
    await trio.sleep(3)
    c.heal_store()
    await until_led_by(world, b, within=1)
    assert (await znode(world, znodes.CONTROLLER_EPOCH)).data == b"1"


@scenario()
async def test_a_topic_is_deleted_and_made_again_while_a_replica_is_down(world, a, b, c):
    """KIP-516: the name is free at once, and the old records do not come back with the replica."""
    await write(world, b"old 1", b"old 2")
    old_id = a.partition("t").topic_id
    await a.kill()
    async with world.admin() as admin:
        await admin.delete_topic("t")
        await admin.create_topic("t", assignment=[(1, 2, 3)])
    await write(world, b"new")
    await c.kill()  # so that the deletion has to be remembered by ZooKeeper
    c.start()
    a.start()
    await world.settle()
    await eventually(lambda: logs_on(a) == ["t-0"], "the old log is gone")
    assert a.partition("t").topic_id != old_id
    assert a.partition("t").log.end_offset == 1
    async with world.zookeeper.client().connect() as store:
        assert await store.children(znodes.DELETED_TOPICS) == []


@scenario()
async def test_a_topic_that_merely_vanishes_from_zookeeper_keeps_its_logs(world, a, b, c):
    await write(world, b"precious")
    key = "t", 0
    paths = znodes.state_path(key), znodes.partition_path(key), znodes.partitions_path("t")
    async with world.zookeeper.client().connect() as store:
        await store.write(*map(Delete, (*paths, znodes.topic_path("t"))))
    await eventually(lambda: not a.broker.services.cache.topics, "the topic is gone")
    await trio.sleep(10)
    assert logs_on(a) == ["t-0"]


@scenario()
async def test_a_wrong_eviction_happens_once(world, a, b, c):
    """A firewall makes broker 1 look dead to the controller, for as long as it is there."""
    cache = a.broker.services.cache
    epochs = [cache.broker_epoch]
    for _ in range(2):
        world.internet.rejecting.add((c.name, a.name))
        world.internet.reset(c.name, a.name)
        await trio.sleep(10)
        world.heal()
        await world.settle()
        epochs.append(cache.broker_epoch)
    assert epochs[0] < epochs[1] == epochs[2]


@scenario(brokers=4)
async def test_a_leader_and_the_controller_killed_together_are_both_evicted(world, a, b, c, d):
    await trio.sleep(1)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(a.kill)
        nursery.start_soon(d.kill)
    await until_led_by(world, b, within=1)


@scenario()
async def test_silence_waits_for_the_session(world, a, b, c):
    a.pause()
    await trio.sleep(5)
    assert world.leader("t") is a
    await until_led_by(world, b, within=1 + 2)


@scenario(leader_imbalance_check_interval_seconds=5)
async def test_a_stopping_leader_hands_over_first_and_gets_its_place_back(world, a, b, c):
    world.nursery.start_soon(a.stop)
    await eventually(lambda: world.leader("t") is b, "it has handed over", within=0.05)
    await eventually(lambda: not a.is_running, "it has stopped")
    await until_isr(world, b, c)
    a.start()
    await until_led_by(world, a, within=6)


def test_a_controller_that_skips_the_epoch_check_is_caught(monkeypatch):
    monkeypatch.setattr(Writer, "write", lambda self, *ops: self._store.write(*ops))
    with pytest.raises(Violation, match=r"controller 1 wrote .* in epoch 2"):
        test_a_deposed_controller_that_has_not_heard_yet_stores_nothing()
