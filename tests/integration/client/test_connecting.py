import pytest
import trio

from kafkalite.client import Admin, Consumer, Producer, UnavailableError, blocking
from kafkalite.client import _connection as connection
from kafkalite.net.network import Address
from kafkalite.protocol.messages.api_versions import API_VERSIONS
from tests.support.client import FaultyNetwork
from tests.support.ports import free_port


@pytest.mark.parametrize("client", [Admin, Producer, Consumer])
async def test_with_no_broker_at_the_address_opening_fails_without_waiting(client):
    address = f"127.0.0.1:{free_port()}"
    with trio.fail_after(5), pytest.raises(UnavailableError) as caught:
        async with client(address):
            pass
    assert str(caught.value) == (
        f"No broker is available: {address} refused the connection. "
        "Check the address, and that the broker is running."
    )


def test_the_blocking_form_fails_in_the_same_way():
    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(UnavailableError, match="refused the connection"), blocking.Admin(address):
        pass


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", "does not speak Kafka's protocol"),
        (b"\0\0\0\5\0\0\0\1x", "does not speak Kafka's protocol"),
        (b"", "did not answer"),
        (None, "may be ZooKeeper's port"),
    ],
)
async def test_something_else_on_the_port_is_named(nursery, reply, message):
    async def serve(stream):
        await stream.receive_some()
        await (stream.aclose() if reply is None else stream.send_all(reply))
        await trio.sleep_forever()

    listeners = await trio.open_tcp_listeners(0, host="127.0.0.1")
    nursery.start_soon(trio.serve_listeners, serve, listeners)
    with pytest.raises(UnavailableError, match=message):
        async with Admin(f"127.0.0.1:{listeners[0].socket.getsockname()[1]}", timeout=1):
            pass


async def test_dead_and_silent_bootstrap_addresses_are_passed_over(bootstrap):
    silent = Address.parse(bootstrap.split(",")[0])
    network = FaultyNetwork(lambda address, _: "swallow" if address == silent else None)
    addresses = f"127.0.0.1:{free_port()},{bootstrap}"
    with trio.fail_after(5):
        async with Admin(addresses, _environment=network.environment) as admin:
            assert len((await admin.describe_cluster()).brokers) == 3


async def test_a_client_newer_than_the_broker_falls_back(bootstrap, monkeypatch):
    def stop_pretending(*_):  # The broker may know versions that we could not really speak.
        monkeypatch.setitem(connection._NEWEST, API_VERSIONS.name, real_newest)

    real_newest = API_VERSIONS.versions[-1]
    for holder in API_VERSIONS, API_VERSIONS._request:
        monkeypatch.setattr(holder, "versions", range(100))
    network = FaultyNetwork(stop_pretending)
    async with Admin(bootstrap.split(",")[0], _environment=network.environment) as admin:
        assert len((await admin.describe_cluster()).brokers) == 3


async def test_an_exception_leaves_the_block_as_it_is(bootstrap):
    with pytest.raises(KeyError):
        async with Producer(bootstrap), Consumer(bootstrap):
            raise KeyError
