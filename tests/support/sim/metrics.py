"""Reading a simulated broker's metrics, as Prometheus would."""

import trio
from prometheus_client.parser import text_string_to_metric_families

from kafkalite.net.network import Address
from tests.support.sim import scheduler

PORT = 9404


class OwnAddress:
    """Each machine turns its settings into text as it starts."""

    def __str__(self):
        return f"{scheduler.current_process.get().name}:{PORT}"


ON = {"metrics_listener": OwnAddress(), "seeds": [0]}


async def connect(world, machine):
    return await world.internet.attach("client").connect(Address(machine.name, PORT))


async def get(world, machine, path, method="GET"):
    socket, reply = await connect(world, machine), b""
    await socket.send([f"{method} {path} HTTP/1.0\r\n\r\n".encode()])
    while data := await socket.receive():
        reply += data
    socket.close()
    head, _, body = reply.decode().partition("\r\n\r\n")
    return int(head.split()[1]), body


async def scrape(world, machine):
    """By name, or by name and the labels' values."""
    await trio.sleep(1)  # until then, the last one is reused
    status, text = await get(world, machine, "/metrics")
    assert status == 200
    samples = {}
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            name = sample.name.removeprefix("kafkalite_")
            key = (name, *sample.labels.values()) if sample.labels else name
            assert key not in samples
            samples[key] = sample.value
    return samples
