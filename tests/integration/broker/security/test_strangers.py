"""What a connection can do before it has logged in, and on the wrong listener."""

import pytest
import trio

from kafkalite.broker.api.registry import HANDLERS
from kafkalite.broker.metadata.control import IDENTIFY
from kafkalite.client.blocking import Admin
from kafkalite.net.network import Address
from kafkalite.net.peer import Dialer, Empty
from kafkalite.net.tcp import TcpNetwork
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.api_versions import API_VERSIONS, ApiVersionsRequest
from kafkalite.protocol.messages.metadata import METADATA, MetadataRequest
from kafkalite.protocol.messages.sasl_authenticate import SASL_AUTHENTICATE, SaslAuthenticateRequest
from kafkalite.protocol.messages.sasl_handshake import SASL_HANDSHAKE, SaslHandshakeRequest
from tests.support.security import PASSWORDS
from tests.support.sockets import framed
from tests.support.wire import Wire

TOKEN = f"\0alice\0{PASSWORDS['alice']}".encode()


@pytest.fixture
def wire(secured):
    with Wire(secured.address("SASL_PLAINTEXT")) as wire:
        yield wire


@pytest.mark.parametrize("has_begun", [False, True])
def test_no_api_is_served_before_the_login(secured, has_begun):
    expected = {SASL_AUTHENTICATE} if has_begun else {API_VERSIONS, SASL_HANDSHAKE}
    for api in {handler.api for handler in HANDLERS.values()} - expected:
        with Wire(secured.address("SASL_PLAINTEXT")) as wire:
            if has_begun:
                assert wire.call(SASL_HANDSHAKE, SaslHandshakeRequest("PLAIN")).error_code == 0
            wire.send(api, api.request_type())
            assert wire.frame() is None, api
    assert "Traceback" not in secured.log(1).read_text()


def test_an_old_client_sends_bare_tokens(wire):
    assert wire.call(SASL_HANDSHAKE, SaslHandshakeRequest("PLAIN"), 0).error_code == 0
    wire.socket.sendall(framed(TOKEN))
    assert wire.frame() == b""
    assert len(wire.call(METADATA, MetadataRequest([])).brokers) == 2


def test_a_wrong_bare_token_closes_the_connection(wire):
    wire.call(SASL_HANDSHAKE, SaslHandshakeRequest("PLAIN"), 0)
    wire.socket.sendall(framed(TOKEN + b"x"))
    assert wire.frame() is None


@pytest.mark.parametrize("token", [TOKEN + b"x", b"bob" + TOKEN, b"\0nobody\0", b"", b"\xff"])
def test_there_is_one_try_to_a_connection(wire, token):
    wire.call(SASL_HANDSHAKE, SaslHandshakeRequest("PLAIN"))
    first = wire.send(SASL_AUTHENTICATE, SaslAuthenticateRequest(token))
    wire.send(SASL_AUTHENTICATE, SaslAuthenticateRequest(TOKEN))
    assert wire.receive(first).error_code == ErrorCode.SASL_AUTHENTICATION_FAILED
    assert wire.frame() is None


def test_a_second_login_is_out_of_turn(wire):
    for expected in (0, ErrorCode.ILLEGAL_SASL_STATE):
        assert wire.call(SASL_HANDSHAKE, SaslHandshakeRequest("PLAIN")).error_code == expected
        assert wire.call(SASL_AUTHENTICATE, SaslAuthenticateRequest(TOKEN)).error_code == expected


def test_a_strangers_frames_are_small(wire):
    wire.send(API_VERSIONS, ApiVersionsRequest("x" * 20_000, "1"))
    assert wire.frame() is None


def test_brokers_calls_are_served_only_on_their_listener(secured):
    with Admin(secured.address(), security=secured.security()) as admin:
        cluster_id = admin.describe_cluster().id
    credentials = secured.security(user="broker")._credentials

    async def identify(listener, credentials):
        dialer = Dialer(TcpNetwork(), cluster_id, listener, credentials)
        with await dialer.dial({listener: Address.parse(secured.address(listener))}) as peer:
            return (await peer.call(IDENTIFY, Empty())).broker_id

    assert trio.run(identify, "BROKERS", credentials) == 1
    wrong = secured.security(user="broker", password="wrong")._credentials
    for attempt in ("SASL_SSL", credentials), ("SASL_PLAINTEXT", None), ("BROKERS", wrong):
        with pytest.raises(ConnectionError) as caught:
            trio.run(identify, *attempt)
        assert not isinstance(caught.value, ConnectionRefusedError)  # which would get it evicted


def test_secrets_are_not_described(secured):
    with Admin(secured.address(), security=secured.security()) as admin:
        described = admin.describe_configs("broker", "1")["1"]
    assert described["ssl.keystore.location"].value.endswith(".pem")
    secret = described["ssl.key.password"]
    assert (secret.value, secret.is_sensitive, secret.source) == (
        None,
        True,
        "STATIC_BROKER_CONFIG",
    )
    assert "hunter2" not in repr(described)
