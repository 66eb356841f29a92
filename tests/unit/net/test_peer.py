import pytest

from kafkalite.broker.metadata.control import WITHDRAW, Identity, Withdrawal
from kafkalite.net.connection import BadFrame, Connection
from kafkalite.net.peer import MAX_ARGUMENT_BYTES, Empty, Peer, PeerRequest
from kafkalite.protocol.errors import ApiError, ErrorCode
from tests.support.sockets import FakeSocket, framed
from tests.support.wire import frame_of

WITHDRAWAL = Withdrawal(Identity(1, 2))


def arguments_of(frame):
    return PeerRequest.read(bytearray(frame)).arguments(WITHDRAW)


def with_unknown_field(encoded):
    fields = {"broker": WITHDRAWAL.broker, "from_a_later_release": None}
    return frame_of("c", WITHDRAW.name, fields)[:-1] + encoded


async def test_a_call_and_its_reply_with_batches():
    socket = FakeSocket()
    peer = Peer(Connection(socket), "cluster")
    await peer.send(WITHDRAW, WITHDRAWAL)
    request = PeerRequest.read(bytearray(socket.sends[0][4:]))
    assert (request.cluster_id, request.arguments(WITHDRAW)) == ("cluster", WITHDRAWAL)
    socket.arrive(b"".join(request.reply(Empty(), [b"one", b"two"])))
    assert await peer.receive(WITHDRAW) == (Empty(), b"onetwo")
    socket.arrive(b"".join(request.refuse(ApiError(ErrorCode.NOT_CONTROLLER, "Not me."))))
    with pytest.raises(ApiError, match="Not me"):
        await peer.receive(WITHDRAW)


def test_an_unknown_field_is_ignored():
    assert arguments_of(with_unknown_field(b"\x91" * 20 + b"\x01")) == WITHDRAWAL


MALFORMED = {
    "too deep": lambda: with_unknown_field(b"\x91" * 1_000_000 + b"\x01"),
    "too large": lambda: with_unknown_field(b"\xc6" + framed(bytes(MAX_ARGUMENT_BYTES))),
    "a count with nothing behind it": lambda: with_unknown_field(b"\xdd\xff\xff\xff\xff"),
    "a wrong type": lambda: frame_of("c", WITHDRAW.name, {"broker": 1}),
    "a later version": lambda: b"KL\0\1" + with_unknown_field(b"\x01")[4:],
}


@pytest.mark.parametrize("name", MALFORMED)
def test_a_malformed_message_is_a_bad_frame(name):
    with pytest.raises(BadFrame):
        arguments_of(MALFORMED[name]())


@pytest.mark.parametrize("reply", [b"short", bytes(6) + b"\0\0\0\1\xc1"])
async def test_a_malformed_reply_is_a_bad_frame(reply):
    with pytest.raises(BadFrame):
        await Peer(Connection(FakeSocket(framed(reply))), "c").receive(WITHDRAW)
