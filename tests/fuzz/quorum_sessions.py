"""Whatever a session sends, the quorum's leader goes on, and its log can be applied again."""

import contextlib

import msgspec

from kafkalite.store.raft import wire
from kafkalite.store.raft.service import Client, Service
from kafkalite.store.raft.state import Found, State
from kafkalite.store.session import View
from kafkalite.store.tree import Tree
from tests.fuzz.choices import Choices
from tests.support.raft.bench import Bench

PATHS = ["/a", "/a/b", "/b", "/", "", "a", "/a/", "//", "/a/..", "/\0"]


def request(choices):
    def op():
        kind, path = choices.pick(["create", "set", "delete", "check"]), choices.pick(PATHS)
        flags = choices.pick([False, True]), choices.pick([False, True])
        return wire.WireOp(kind, path, choices.pick([-1, 0, 2**40]), b"x", *flags)

    makers = [
        lambda: wire.Put([op()]),
        lambda: wire.Put([op() for _ in range(choices.pick([2, 0, 3]))]),
        lambda: wire.Get(choices.pick(list(View)), choices.pick(PATHS), watch=True),
        lambda: wire.GetMany(PATHS),
        lambda: wire.Hello(choices.pick([0, 3, 4]), 1, choices.pick([5.0, -1.0, float("nan")])),
        wire.Goodbye,
        wire.Ping,
    ]
    return choices.pick(makers)()


def check(data):
    with contextlib.suppress(msgspec.DecodeError, UnicodeError):
        msgspec.msgpack.decode(data, type=wire.ToLeader)
    choices, node, now = Choices(data), Bench(1)[1], 0.0
    service = Service(node, msgspec.msgpack.encode(Found(Tree().image())))
    clients = []

    def step():
        node.tick(now)
        service.start_work(now)
        service.apply(node.take_output(), now)

    def connect():
        client = Client(
            msgspec.msgpack.encode, lambda: client in clients and clients.remove(client)
        )
        clients.append(client)
        service.connect(client)
        service.receive(client, wire.Hello(0, 1, 5.0), now)

    step()
    step()
    for _ in range(25):
        while len(clients) < 2:
            connect()
        service.receive(choices.pick(clients), request(choices), now)
        now += choices.pick([0, 0, 1])
        step()
    assert service.deadline >= now
    again = State()
    for index, entry in enumerate(node.log.between(1, service.applied_index), 1):
        if entry.command:
            again.apply(index, entry.command)
    assert again.snapshot() == service.state.snapshot() == State(again.snapshot()).snapshot()
