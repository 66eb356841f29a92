"""Broker messages may lie, since nothing proves who sent them, but must not end a broker."""

import msgspec
from msgspec import inspect

from kafkalite.broker.metadata import control
from kafkalite.broker.metadata.model import Topic
from kafkalite.broker.replication.messages import REPLICA_FETCH
from kafkalite.broker.transactions.markers import WRITE_MARKERS
from kafkalite.broker.transactions.verification import VERIFY
from kafkalite.net.peer import Call
from tests.fuzz import stage
from tests.fuzz.choices import Choices
from tests.support.wire import frame_of

CALLS = [
    REPLICA_FETCH,
    VERIFY,
    WRITE_MARKERS,
    *(call for call in vars(control).values() if isinstance(call, Call)),
]
_LIKELY_CALLS = CALLS + [control.UPDATE_CLUSTER, control.ADMINISTER] * 3
SHAPES = {call.name: inspect.type_info(call.arguments) for call in CALLS}


def _value(choices, shape, name, cache):
    def nested(inner, name=name):
        return _value(choices, inner, name, cache)

    if name == "key" and not choices.one_in(4):
        return stage.TOPIC, choices.below(2)
    if name == "config" and isinstance(shape, inspect.DictType) and not choices.one_in(8):
        return dict(stage.setting(choices) for _ in range(choices.one_in(3)))
    match shape:
        case inspect.StructType(cls=control.Identity) if not choices.one_in(4):
            broker = choices.pick([*cache.brokers.values(), None])
            return control.Identity(broker.id, broker.epoch) if broker else cache.identity
        case inspect.StructType() | inspect.NamedTupleType():
            return shape.cls(**{f.name: nested(f.type, f.name) for f in shape.fields})
        case inspect.UnionType():
            return nested(choices.pick(shape.types))
        case inspect.ListType() | inspect.VarTupleType():
            return [nested(shape.item_type) for _ in range(choices.pick([1, 2, 0, 1]))]
        case inspect.TupleType():
            return tuple(map(nested, shape.item_types))
        case inspect.DictType():
            count = choices.pick([1, 0, 2])
            return {nested(shape.key_type): nested(shape.value_type, "") for _ in range(count)}
        case inspect.StrType():
            known = {"entity_type": ["topics", "brokers"], "endpoints": ["PLAINTEXT"]}.get(name)
            return choices.pick(known) if known and not choices.one_in(4) else stage.text(choices)
        case inspect.BytesType():
            return choices.blob() if choices.one_in(8) else stage.topic_id(choices, cache)
        case inspect.IntType():
            return 2**64 - 1 if choices.one_in(30) else choices.integer(choices.pick([32, 64]))
        case inspect.EnumType():
            return choices.pick(list(shape.cls))
        case inspect.FloatType():
            return choices.pick([1024.0, 0.0, -1.0, 0.5, 1e308, float("inf"), float("nan")])
        case inspect.BoolType():
            return choices.one_in(3)
    assert isinstance(shape, inspect.NoneType), shape
    return None


def _altered_topic(choices, cache):
    """One that exists, with one field of one partition's state changed."""
    topic = choices.pick(list(cache.topics.values()))
    partitions = dict(topic.partitions)
    if state := partitions.get(0):
        field = choices.pick(inspect.type_info(type(state)).fields)
        value = _value(choices, field.type, field.name, cache)
        partitions[0] = msgspec.structs.replace(state, **{field.name: value})
    return Topic(topic.name, topic.id, topic.config, partitions)


def check(data):
    choices = Choices(data)

    async def scenario(world):
        await stage.prepare(world)
        while choices:
            machine = world.machines[1 + choices.below(2)]
            assert machine.broker, machine.refusal
            cache, call = machine.broker.services.cache, choices.pick(_LIKELY_CALLS)
            arguments = _value(choices, SHAPES[call.name], "", cache)
            if call is control.UPDATE_CLUSTER and not choices.one_in(8):  # or it would be fenced
                arguments.broker_id, arguments.broker_epoch = cache.broker_id, cache.broker_epoch
                arguments.controller_epoch, arguments.sequence = cache._version
                arguments.brokers += cache.brokers.values() if choices.below(3) else ()
                if cache.topics and choices.below(3):
                    arguments.is_complete, arguments.broker_configs = False, {}
                    arguments.topics = [_altered_topic(choices, cache)]
                    arguments.deleted_topic_ids = []
            frame = frame_of(cache.cluster_id, call.name, arguments)
            await stage.exchange(
                world, machine.id, choices.damage(frame) if choices.one_in(8) else frame
            )
            if choices.one_in(3):
                await stage.write(world, machine.id)
        await stage.assert_alive(world)

    stage.run(scenario, brokers=2)
