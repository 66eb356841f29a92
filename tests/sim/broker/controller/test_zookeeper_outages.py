"""What an operator sees of a ZooKeeper outage, and how soon a host lost in one is replaced."""

import logging

import trio

from tests.support.sim.metrics import ON, scrape
from tests.support.sim.scenes import play, read, scenario, until_led_by, write
from tests.support.sim.world import eventually

SESSION = 6


def test_an_outage_shows_in_the_log_and_in_a_gauge(caplog):
    caplog.set_level(logging.INFO, "kafkalite.broker.membership.zookeeper_outage")

    def lines():
        mine = [record for record in caplog.records if record.name.endswith("zookeeper_outage")]
        return [(record.levelname, record.message.partition(". ")[0]) for record in mine]

    async def script(world, broker):
        broker.cut_store()
        await trio.sleep(1)
        broker.heal_store()
        assert (await scrape(world, broker))["zookeeper_connected"] == 1
        assert lines() == []
        broker.cut_store()
        assert (await scrape(world, broker))["zookeeper_connected"] == 0
        await trio.sleep(2)
        broker.heal_store()
        assert (await scrape(world, broker))["zookeeper_connected"] == 1
        assert lines() == [
            ("WARNING", "No connection to ZooKeeper for 2 s"),
            ("INFO", "ZooKeeper is back after 3 s"),
        ]
        caplog.clear()
        broker.cut_store()
        await trio.sleep(70)
        assert (await scrape(world, broker))["zookeeper_connected"] == 0
        assert [text for _, text in lines()] == [
            f"No connection to ZooKeeper for {seconds} s" for seconds in (2, 62)
        ]
        broker.heal_store()
        assert (await scrape(world, broker))["zookeeper_connected"] == 1

    play(script, 0, 1, (1,), 1, {"metrics.listener": ON["metrics_listener"]})


async def elect_a_new_zookeeper_leader(world, survivors, after):
    """The others lose their connections, and then every session's timeout starts again."""
    await trio.sleep(after)
    for machine in survivors:
        machine.cut_store()
    await trio.sleep(0.3)
    for lease in world.zookeeper._sessions.values():
        lease.expires_at = None
        if lease.connection is None:
            world.zookeeper._disconnect(lease)
    for machine in survivors:
        machine.heal_store()


async def lose_a_host_with_zookeepers_leader(world, lost, *survivors):
    await write(world, b"before")
    await trio.sleep(SESSION + world.rng.uniform(0, 2))
    await lost.lose_power()
    lost_at = trio.current_time()
    await elect_a_new_zookeeper_leader(world, survivors, after=2)
    await until_led_by(world, *survivors, within=SESSION)
    assert SESSION * 2 / 3 <= trio.current_time() - lost_at <= SESSION + 0.2
    await write(world, b"after")
    assert await read(world) == [b"before", b"after"]


@scenario()
async def test_a_host_lost_with_zookeepers_leader_costs_one_session(world, a, b, c):
    await lose_a_host_with_zookeepers_leader(world, a, b, c)


@scenario(controller=1)
async def test_and_no_more_if_it_held_the_controller_too(world, a, b, c):
    await lose_a_host_with_zookeepers_leader(world, a, b, c)


@scenario()
async def test_a_short_pause_during_zookeepers_election_evicts_nobody(world, a, b, c):
    await trio.sleep(SESSION + world.rng.uniform(0, 2))
    brokers = c.broker.services.cache.brokers
    a.pause()
    await elect_a_new_zookeeper_leader(world, [b, c], after=1)
    await trio.sleep(2)
    a.resume()
    await trio.sleep(2 * SESSION)
    assert c.broker.services.cache.brokers == brokers


@scenario()
async def test_a_broker_that_was_itself_cut_off_evicts_nobody_when_it_returns(world, a, b, c):
    await trio.sleep(SESSION + world.rng.uniform(0, 2))
    brokers = c.broker.services.cache.brokers
    world.partition_off(c)
    await trio.sleep(4)
    c.cut_store()
    await trio.sleep(5)
    world.heal()
    await trio.sleep(2 * SESSION)
    await eventually(world.is_healthy, "all is as it was")
    assert c.broker.services.cache.brokers == brokers
