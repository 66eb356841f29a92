"""No series of requests raises in a handler, or stops the broker from serving."""

import struct

from kafkalite.broker.api.registry import HANDLERS
from kafkalite.protocol.api import read_correlation_id
from kafkalite.protocol.fields import BOOLEAN, BYTES, RECORDS, STRING, UUID, Array, fields_at
from tests.fuzz import stage
from tests.fuzz.batches import make_batch
from tests.fuzz.choices import Choices

APIS = [handler.api for handler in HANDLERS.values()]


def make_message(choices, cls, version, cache):
    return cls(
        **{
            field.name: None
            if field.nullable and choices.one_in(4)
            else _value(choices, field.kind, field.name, version, cache)
            for field in fields_at(cls, version)
            if field.present
        }
    )


def _value(choices, kind, name, version, cache):
    if isinstance(kind, type):
        if kind.__name__.endswith("Config") and choices.one_in(2):
            config = make_message(choices, kind, version, cache)
            config.name, config.value = stage.setting(choices)
            return config
        return make_message(choices, kind, version, cache)
    if isinstance(kind, Array):
        count = choices.pick([1, 1, 0, 2])
        return [_value(choices, kind.element, name, version, cache) for _ in range(count)]
    if kind is STRING:
        return stage.text(choices)
    if kind is BYTES:
        return choices.blob()
    if kind is RECORDS:
        return make_batch(choices)
    if kind is UUID:
        return stage.topic_id(choices, cache)
    if kind is BOOLEAN:
        return choices.one_in(3)
    bits = 8 * struct.calcsize(">" + kind.format)
    if name == "resource_type":
        return choices.integer(bits, [2, 4])
    return choices.integer(bits, [6000, 0]) if name.endswith("_ms") else choices.integer(bits)


def check(data):
    choices = Choices(data)

    async def scenario(world):
        await stage.prepare(world)
        machine = world.machines[1]
        while choices:
            api = choices.pick(APIS)
            version = choices.pick(api.versions[::-1])
            request = make_message(
                choices, api.request_type, version, machine.broker.services.cache
            )
            client_id = stage.text(choices)
            frame = b"".join(api.encode_request(request, version, 7, client_id))[4:]
            is_damaged = choices.one_in(6)
            reply = await stage.exchange(world, 1, choices.damage(frame) if is_damaged else frame)
            if reply and not is_damaged:
                assert read_correlation_id(reply) == 7
                api.decode_response(reply, version)
        await stage.assert_alive(world)

    stage.run(scenario, brokers=1)
