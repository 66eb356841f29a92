import errno
import os
import ssl
from types import SimpleNamespace

import pytest
import trio

from kafkalite.broker.api.context import Context, Disconnect
from kafkalite.broker.metadata.entities import EntityConfigs
from kafkalite.broker.metadata.settings import Settings
from kafkalite.broker.network.connections import Connections
from kafkalite.broker.network.scram_logins import ScramLogins
from kafkalite.broker.security.listeners import ListenerSecurity
from kafkalite.broker.security.principals import PrincipalRules
from kafkalite.broker.server.login import log_in
from kafkalite.net.connection import Connection
from kafkalite.net.credentials import Credentials
from kafkalite.net.login import Login, LoginRefused
from kafkalite.net.network import Address
from kafkalite.net.tcp import TcpNetwork
from kafkalite.net.tls import TlsSocket
from kafkalite.net.tls_contexts import Tls
from kafkalite.protocol.scram import SCRAMS, Credential
from tests.support.sockets import FakeSocket, framed
from tests.support.zookeeper_tls import Authority


class Piped(FakeSocket):
    """Delivers to `other`, at most `piece` bytes at a time."""

    piece = 512 * 1024

    async def send(self, buffers):
        self.sends.append(data := b"".join(buffers))
        for start in range(0, len(data), self.piece):
            self.other.arrive(data[start : start + self.piece])


class Delivery:
    """Stands for a socket's `sends`."""

    def __init__(self, receiver):
        self.append = lambda data: data and receiver.arrive(data)


def pipe():
    left, right = Piped(host="127.0.0.1"), Piped(host="127.0.0.1")
    left.other, right.other = right, left
    return left, right


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


def tls(authority, name=None, verify_clients=None):
    values = {"ssl.truststore.location": str(authority.truststore)}
    if name:
        values["ssl.keystore.location"] = str(authority.keystore(name))
    return Tls(values, verify_clients)


async def connected(client, server, sockets=None, name="127.0.0.1"):
    left, right = sockets or pipe()
    ends = TlsSocket(left, client.context(), name), TlsSocket(right, server.context())
    async with trio.open_nursery() as nursery:
        for end in ends:
            nursery.start_soon(end.handshake)
    return ends


async def read(socket, size):
    data = bytearray()
    while len(data) < size:
        data += await socket.receive()
    return data


@pytest.mark.parametrize("piece", [97, 16_384, 16_406, 512 * 1024])
async def test_bytes_arrive_whole_however_they_are_cut(authority, piece):
    left, right = pipe()
    left.piece = piece
    server = tls(authority, "127.0.0.1", ssl.CERT_NONE)
    sender, receiver = await connected(tls(authority), server, (left, right))
    for sizes in [1], [0, 3, 16_381], [5, 300_000, 0, 70_000]:
        buffers = [os.urandom(size) for size in sizes]
        await sender.send(buffers)
        assert await read(receiver, sum(sizes)) == b"".join(buffers)
    right.arrive(b"")
    assert not await receiver.receive()


async def test_what_a_turn_could_not_send_goes_first_and_whole(authority):
    sockets = FakeSocket(), FakeSocket()
    sockets[0].sends, sockets[1].sends = Delivery(sockets[1]), Delivery(sockets[0])
    server = tls(authority, "127.0.0.1", ssl.CERT_NONE)
    receiver, sender = await connected(tls(authority), server, sockets)
    assert receiver.receive_now() is None
    assert sender.send_now([b"at ", b"once"]) is None
    assert receiver.receive_now() == b"at once"
    for content in b"small", bytes(range(256)) * 4000:
        sockets[1].is_read = trio.Event()
        rest = sender.send_now([content])
        assert receiver.receive_now() is None
        sockets[1].is_read.set()
        await sender.send(rest)
        assert await read(receiver, len(content)) == content


@pytest.mark.parametrize("rest", [b"", b"\0\0"])
@pytest.mark.parametrize("count", [0, 2])
async def test_a_goodbye_that_is_read_with_the_last_bytes_is_noticed(authority, count, rest):
    """The peer may keep its socket open until ours closes, so nothing more becomes readable."""
    left, right = pipe()
    server = tls(authority, "127.0.0.1", ssl.CERT_NONE)
    sender, receiver = await connected(tls(authority), server, (left, right))
    sender._tls.write(framed(b"last") * count + rest)
    with pytest.raises(ssl.SSLWantReadError):
        sender._tls.unwrap()
    right.arrive(sender._outgoing.read())
    connection = Connection(receiver)
    for _ in range(count):
        assert (connection.receive_now(), connection.has_more) == (b"last", True)
    with pytest.raises(ConnectionResetError):
        connection.receive_now()


@pytest.mark.parametrize(("room", "is_used"), [(200_000, True), (99_999, False)])
async def test_bytes_are_decrypted_in_place_only_where_all_fit(authority, room, is_used):
    server = tls(authority, "127.0.0.1", ssl.CERT_NONE)
    sender, receiver = await connected(tls(authority), server)
    frame, content = bytearray(room), os.urandom(100_000)
    await sender.send([content])
    received = receiver.receive_now(memoryview(frame))
    assert (received == content, received.obj is frame) == (True, is_used)


async def test_a_renewed_certificate_is_used_and_a_broken_one_is_not(authority):
    client, server = tls(authority), tls(authority, "127.0.0.1", ssl.CERT_NONE)

    async def certificate():
        return (await connected(client, server))[0].peer_certificate

    first = await certificate()
    path = authority.keystore("127.0.0.1")
    assert (renewed := await certificate()) != first
    path.write_text("half a file")
    assert await certificate() == renewed


def test_a_keystore_that_goes_while_it_is_being_loaded_leaves_the_earlier(authority, monkeypatch):
    def read_and_remove(path):
        data = path.read_bytes()
        path.unlink()
        return data

    server = tls(authority, "127.0.0.1", ssl.CERT_NONE)
    earlier = server.context()
    authority.keystore("127.0.0.1")
    monkeypatch.setattr("kafkalite.system.pem.read_pem", read_and_remove)
    assert server.context() is earlier  # an error here would end the task that accepts


@pytest.mark.parametrize("is_inline", [False, True])
def test_a_renewal_that_meets_a_passing_fault_is_tried_again(
    authority, monkeypatch, caplog, is_inline
):
    def fail(*_):
        raise OSError(errno.EMFILE, "Too many open files")

    path = authority.keystore("127.0.0.1")
    key, mark, chain = path.read_text().partition("-----BEGIN CERT")
    inline = {"ssl.keystore.key": key, "ssl.keystore.certificate.chain": mark + chain}
    values = inline if is_inline else {"ssl.keystore.location": str(path)}
    server = Tls(values | {"ssl.truststore.location": str(authority.truststore)}, ssl.CERT_NONE)
    earlier = server.context()
    authority.truststore.write_text(authority.truststore.read_text() + "\n")
    monkeypatch.setattr("kafkalite.net.tls_contexts._RETRY_INTERVAL", 0)
    with monkeypatch.context() as fault:
        fault.setattr("pathlib.Path.read_bytes", fail)
        fault.setattr("tempfile.NamedTemporaryFile", fail)
        assert server.context() is server.context() is earlier
    assert caplog.text.count("Too many open files") == 1
    assert earlier is not server.context() is server.context()


async def test_over_ipv6(authority):
    network = TcpNetwork()
    try:
        [listener] = await network.listen(Address("::1", 0))
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    sockets = await network.connect(Address("::1", listener.port)), await listener.accept()
    ends = await connected(tls(authority), tls(authority, "::1", ssl.CERT_NONE), sockets, "::1")
    await ends[0].send([b"hello"])
    assert await read(ends[1], 5) == b"hello"
    for each in (*ends, listener):
        each.close()


async def principal(security, credentials, configs=None):
    left, right = pipe()
    settings = Settings.static({})
    connections, entities = Connections(settings, 256, True), EntityConfigs()
    channel = connections.accept_unauthenticated(security.wrap(right))
    entities.configs |= configs or {}
    services = SimpleNamespace(
        cache=SimpleNamespace(settings=settings),
        entities=entities,
        logins=ScramLogins(entities, connections, SimpleNamespace(credentials=None)),
    )
    async with trio.open_nursery() as nursery:
        nursery.start_soon(credentials.present, left)
        return await log_in(channel, security, Context(services, "L", right.peer))


async def test_the_principal_is_the_logins_or_else_the_certificates(authority):
    server = tls(authority, "127.0.0.1", ssl.CERT_OPTIONAL)
    rules, alice = PrincipalRules("RULE:CN=(alice),.*/$1/"), tls(authority, "alice")
    security = ListenerSecurity(server, rules, [], {})
    assert await principal(security, Credentials(tls(authority), None)) == "User:ANONYMOUS"
    assert await principal(security, Credentials(alice, None)) == "User:alice"
    with pytest.RaisesGroup(pytest.RaisesExc(Disconnect, match="nothing in ssl.principal")):
        await principal(security, Credentials(tls(authority, "mallory"), None))
    security = ListenerSecurity(server, rules, ["PLAIN"], {"bob": "secret"})
    assert (
        await principal(security, Credentials(alice, Login("PLAIN", "bob", "secret"))) == "User:bob"
    )


async def test_a_client_refuses_a_server_that_cannot_prove_itself():
    scram = SCRAMS["SCRAM-SHA-256"]
    real = scram.credential(scram.salted("secret", b"salt", 4096), b"salt", 4096)
    forged = Credential(real.salt, real.stored_key, bytes(32), real.iterations)
    security = ListenerSecurity(None, PrincipalRules(""), [scram.name], {})
    credentials = Credentials(None, Login(scram.name, "bob", "secret"))
    assert (
        await principal(security, credentials, {"users/bob": {scram.name: real.format()}})
        == "User:bob"
    )
    with pytest.RaisesGroup(pytest.RaisesExc(LoginRefused, match="impostor")):
        await principal(security, credentials, {"users/bob": {scram.name: forged.format()}})


async def test_strangers_have_few_places_and_little_time(nursery, autojump_clock):
    connections = Connections(Settings.static({"max.connections": "1"}), 256, True)
    nursery.start_soon(connections.sweep)
    patient = connections.accept_unauthenticated(FakeSocket(host="10.0.0.2"))
    flood = [connections.accept_unauthenticated(FakeSocket()) for _ in range(100)]
    assert sum(not channel.scope.cancel_called for channel in flood) == 7
    flood[-1].account.charge(1000)
    assert connections.client_budget.used == 0
    assert not connections.admit(flood[0])
    assert connections.admit(patient)
    assert patient.is_placed
    await trio.sleep(12)
    assert all(channel.scope.cancel_called for channel in flood)
    assert not patient.scope.cancel_called
