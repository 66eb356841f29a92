"""Whole brokers, in the simulation, starting on what Kafka might have left."""

import errno

import pytest
import trio

from kafkalite.broker.metadata import znodes
from kafkalite.broker.metadata.model import NO_LEADER
from kafkalite.store.interface import Create, Delete
from tests.support.kafka_data import files_on, table
from tests.support.sim.network import Interface
from tests.support.sim.scenes import read, scenario, until_isr, write
from tests.support.sim.world import eventually


async def stop_as_kafka(world, *machines):
    """One after another, with a record in between. Only what Kafka also keeps is left."""
    for machine in machines:
        end_offset = await write(world, b"before %d stops" % machine.id) + 1
        await machine.stop()
        machine.disk.remove("/data/broker.checkpoint")
        machine.disk.remove("/data/t-0/partition.checkpoint")
        machine.disk.create("/data/.kafka_cleanshutdown")
        machine.disk.create("/data/recovery-point-offset-checkpoint", table(f"t 0 {end_offset}"))
    async with world.zookeeper.client().connect() as store:
        await store.write(
            *(Delete(znodes.registration_path(machine.id)) for machine in machines),
            Create("/isr_change_notification"),
        )


@scenario(seeds=[0], min_insync_replicas=1)
async def test_stale_replicas_wait_for_the_last_to_stop(world, a, b, c):
    await stop_as_kafka(world, a, b, c)
    a.start()
    b.start()
    await trio.sleep(20)
    assert world.up() == [a, b]
    assert world.state("t").leader == NO_LEADER
    c.start()
    await until_isr(world, a, b, c)
    assert await read(world) == [b"before %d stops" % id_ for id_ in (1, 2, 3)]


@scenario(seeds=[0], min_insync_replicas=1)
async def test_the_last_to_stop_can_lead_alone(world, a, b, c):
    await stop_as_kafka(world, a, b, c)
    c.start()
    await eventually(lambda: c.broker, "it is up")
    assert len(await read(world)) == 3


@scenario(seeds=[0])
async def test_a_kafka_broker_that_comes_back_is_given_no_part(world, a, b, c):
    async with world.zookeeper.client().connect() as store:
        registration = await store.get(znodes.broker_path(a.id))
        await a.stop()
        await store.write(Create(znodes.broker_path(a.id), registration.data, ephemeral=True))
        await trio.sleep(1)
        assert list(c.broker.services.cache.brokers) == [b.id, c.id]


LOGIN = {
    "listener.security.protocol.map": "PLAINTEXT:SASL_PLAINTEXT",
    "sasl.enabled.mechanisms": "SCRAM-SHA-512",
    "sasl.mechanism.inter.broker.protocol": "SCRAM-SHA-512",
    "listener.name.plaintext.scram-sha-512.sasl.jaas.config": (
        "org.apache.kafka.common.security.scram.ScramLoginModule required "
        'username="broker" password="unknown";'
    ),
    "inter.broker.listener.name": "PLAINTEXT",
}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"advertised.listeners": "PLAINTEXT://localhost:9092"}, "could not reach this one"),
        (LOGIN, "holds no SCRAM-SHA-512 password"),
    ],
    ids=["loopback", "login"],
)
def test_a_broker_that_its_peers_could_not_work_with_takes_nothing_over(
    settings, cause, monkeypatch
):
    async def listen_on_own_address(network, address, listen=Interface.listen):
        if address.host != network.host:
            raise OSError(errno.EADDRNOTAVAIL, "Cannot assign requested address")
        return await listen(network, address)

    monkeypatch.setattr(Interface, "listen", listen_on_own_address)

    @scenario(seeds=[0], min_insync_replicas=1)
    async def script(world, a, b, c):
        await stop_as_kafka(world, a, b, c)
        c.start()
        await eventually(lambda: c.broker, "it is up")
        before, a.settings = files_on(a.disk), settings
        a.start()
        await eventually(lambda: a.refusal, "it is refused")
        assert cause in str(a.refusal)
        assert files_on(a.disk) == before

    script()
