"""A loopback address is refused once the cluster spans machines."""

from types import SimpleNamespace

import pytest

from kafkalite.broker.host import BrokerError
from kafkalite.broker.membership.reachability import check_loopback
from kafkalite.broker.metadata import znodes
from kafkalite.broker.metadata.control import Identity
from kafkalite.net.network import Address
from kafkalite.net.peer import Dialer, PeerRequest
from kafkalite.store.embedded import EmbeddedZooKeeper
from kafkalite.store.interface import Create
from tests.support.sockets import FakeSocket


class Machine:
    """A network on which this machine is 10.0.0.1, and broker 2 may answer on loopback."""

    def __init__(self, has_broker_2):
        self._has_broker_2 = has_broker_2

    async def listen(self, address):
        if address.host != "10.0.0.1":
            raise OSError
        return []

    async def connect(self, address):
        if not self._has_broker_2:
            raise ConnectionRefusedError
        return FakeSocket(*PeerRequest(1, "id", "Identify", None).reply(Identity(2, 1)))


@pytest.mark.parametrize(
    ("own", "theirs", "their_machine", "answers", "refusal"),
    [
        ("localhost", "10.0.0.2", "there", False, "could not reach this one at localhost:1"),
        ("::1", "10.0.0.2", "here", False, "could not reach this one"),  # another namespace
        ("127.0.0.1", "127.0.0.1", "there", False, "could not reach this one"),
        ("10.0.0.1", "localhost", "there", False, "cannot be reached at localhost:2"),
        ("10.0.0.1", "10.0.0.2", "there", False, None),
        ("localhost", "10.0.0.1", "here", False, None),
        ("localhost", "localhost", "here", False, None),
        ("localhost", "localhost", "renamed", True, None),
    ],
)
async def test_loopback_is_for_one_machine(own, theirs, their_machine, answers, refusal):
    broker = znodes.BrokerZnode(
        listener_security_protocol_map={},
        endpoints=[f"L://{theirs}:2"],
        host=None,
        port=-1,
        timestamp="",
    )
    record = znodes.RegistrationZnode(
        host=their_machine,
        directories={},
        start_count=1,
        evicted_alive=False,
    )
    host = SimpleNamespace(name="here", network=Machine(answers))
    async with EmbeddedZooKeeper().client().connect() as store:
        await store.ensure(znodes.BROKER_IDS)
        await store.ensure(znodes.REGISTRATIONS)
        await store.write(
            Create(znodes.registration_path(2), znodes.encode(record)),
            Create(znodes.broker_path(2), znodes.encode(broker), ephemeral=True),
        )
        check = check_loopback(store, host, Dialer(host.network, "id", "L"), 1, Address(own, 1))
        if refusal:
            with pytest.raises(BrokerError, match=refusal):
                await check
        else:
            assert await check is None
