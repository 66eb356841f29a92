"""The msgpack package and the brokers each read what the other writes, and read it the same."""

import importlib
import pkgutil
import random
import zlib
from types import SimpleNamespace

import msgpack
import msgspec
import pytest
from msgspec import inspect as types

import kafkalite.broker
from kafkalite.broker.log import state_file
from kafkalite.net.peer import Call, Peer, PeerRequest
from kafkalite.store import durable_tree
from kafkalite.store.interface import Create

MODULES = [
    importlib.import_module(module.name)
    for module in pkgutil.walk_packages(kafkalite.broker.__path__, "kafkalite.broker.")
    if not module.name.endswith("__main__")
]
CALLS = {x.name: x for module in MODULES for x in vars(module).values() if isinstance(x, Call)}
STATES = {
    name: kind
    for module in MODULES
    if state_file in vars(module).values()
    for name, kind in vars(module).items()
    if isinstance(kind, msgspec.StructMeta) and kind.__module__.startswith("kafkalite.broker.log")
}
SEEDS = range(40)
# On each side of the points where msgpack changes its form.
NUMBERS = [
    sign * 2**n + d for n in (0, 5, 7, 8, 15, 16, 31, 32) for sign in (1, -1) for d in (0, -1)
]
NUMBERS += [2**63 - 1, -(2**63)]
LENGTHS = [0, 1, 31, 32, 255, 256]


def example(info, rng, depth=0):
    """A random value of a type."""

    def inner(kind):
        return example(kind, rng, depth + 1)

    count = rng.choice([0, 1, 2, 16] if depth < 2 else [0, 1, 2])
    match info:
        case types.NoneType():
            return None
        case types.BoolType():
            return rng.random() < 0.5
        case types.IntType():
            low, high = info.ge, info.le
            fits = (n for n in NUMBERS if (low is None or low <= n) and (high is None or n <= high))
            return rng.choice(list(fits))
        case types.FloatType():
            return rng.choice([0.0, rng.uniform(-1e12, 1e12), float("inf")])
        case types.StrType():
            return "".join(rng.choices("a\0é€😀", k=rng.choice(LENGTHS)))
        case types.BytesType():
            return rng.randbytes(rng.choice(LENGTHS))
        case types.EnumType():
            return rng.choice(list(info.cls))
        case types.LiteralType():
            return rng.choice(info.values)
        case types.UnionType():
            return example(rng.choice(info.types), rng, depth)
        case types.ListType():
            return [inner(info.item_type) for _ in range(count)]
        case types.VarTupleType():
            return tuple(inner(info.item_type) for _ in range(count))
        case types.SetType() | types.FrozenSetType():
            return frozenset(inner(info.item_type) for _ in range(count))
        case types.TupleType():
            return tuple(map(inner, info.item_types))
        case types.DictType():
            return {inner(info.key_type): inner(info.value_type) for _ in range(count)}
        case types.StructType() | types.NamedTupleType() | types.DataclassType():
            return info.cls(**{field.name: inner(field.type) for field in info.fields})
    raise AssertionError(f"Add a case for {info}")


def examples(kind):
    return [example(types.type_info(kind), random.Random(seed)) for seed in SEEDS]


def rewritten(data):
    """The same value, as the msgpack package writes it."""
    return msgpack.packb(unpack(data))


def unpack(data):
    return msgpack.unpackb(data, strict_map_key=False, use_list=False)


def plain(value):
    """As msgpack's own types, with tuples for arrays."""
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return tuple(map(plain, value))
    return value


def expected(value):
    return plain(msgspec.to_builtins(value, builtin_types=[bytes]))


class Loopback:
    """A connection that receives what it was last sent."""

    async def send(self, parts):
        self.frame = bytearray(b"".join(parts)[4:])

    async def receive(self):
        return self.frame


def test_the_search_finds_the_messages_and_the_files():
    assert {"UpdateCluster", "ReplicaFetch", "WriteMarkers"} < CALLS.keys()
    assert {"Checkpoint", "SavedIndex"} < STATES.keys()


@pytest.mark.parametrize("name", sorted(CALLS))
async def test_a_call_between_brokers(name):
    call, wire = CALLS[name], Loopback()
    peer = Peer(wire, "")
    for arguments, result in zip(examples(call.arguments), examples(call.result), strict=True):
        await peer.send(call, arguments)
        header, body = wire.frame[:10], wire.frame[10:]
        assert unpack(body) == (name, expected(arguments))
        request = PeerRequest.read(header + rewritten(body))
        assert request.arguments(call) == arguments

        await wire.send(request.reply(result))
        header, body = wire.frame[:6], wire.frame[10:]
        assert unpack(body) == expected(result)
        body = rewritten(body)
        wire.frame = header + len(body).to_bytes(4) + body
        assert await peer.receive(call) == (result, b"")


@pytest.mark.parametrize("name", sorted(STATES))
def test_a_state_file(name):
    for state in examples(STATES[name]):
        data = state_file.encode(state)
        assert unpack(data[8:]) == expected(state)
        body = rewritten(data[8:])
        disk = SimpleNamespace(read={name: data[:4] + zlib.crc32(body).to_bytes(4) + body}.get)
        assert state_file.load(disk, name, STATES[name]) == state


def test_the_embedded_stores_file(tmp_path):
    path, rng = tmp_path / "tree", random.Random(0)
    written = {f"/é{size}": rng.randbytes(size) for size in LENGTHS}
    durable_tree.DurableTree(path).apply(tuple(Create(*each) for each in written.items()), 1)
    tree = durable_tree.DurableTree(path)  # which rewrites the file as one entry
    znodes = unpack(path.read_bytes()[18:])["znodes"]
    read = {name: znode["node"]["data"] for name, znode in znodes.items()}
    assert read == tree.walk("/") == {"/": b"", **written}
