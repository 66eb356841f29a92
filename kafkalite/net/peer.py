"""Calls between brokers: msgpack under one private API key, on the inter-broker listener.

A request is Kafka's header, with the cluster id as its client id, then `[name, arguments]`.
A reply is the correlation id, an error code and a length, then the result, then any record
batches as raw bytes. Fields travel by name and unknown ones are ignored, so a message may gain
fields that have defaults without a new version.
"""

import struct
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Self, TypeVar

import msgspec
import trio

from kafkalite.net.calls import PEER_FAILURES as PEER_FAILURES
from kafkalite.net.calls import Call as Call
from kafkalite.net.calls import Empty as Empty
from kafkalite.net.calls import Envelope
from kafkalite.net.connection import BadFrame, Connection
from kafkalite.net.network import Address, Buffer, Network
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.parts import Part

if TYPE_CHECKING:
    from kafkalite.net.credentials import Credentials

PEER_API_KEY = 0x4B4C  # "KL", far above the keys that Kafka assigns
PEER_API_VERSION = 0

# Enough to describe the largest cluster. Decoding can multiply it by about twenty.
MAX_ARGUMENT_BYTES = 32 * 1024 * 1024

_CONNECT_TIMEOUT = 5.0
_REQUEST_HEADER = struct.Struct(">hhih")  # key, version, correlation id, client id length
_REPLY_HEADER = struct.Struct(">ihI")  # correlation id, error code, result length

Arguments = TypeVar("Arguments")
Result = TypeVar("Result")
T = TypeVar("T")


@cache
def _decoder(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind)


def _decode(data: Buffer | msgspec.Raw, kind: type[T]) -> T:
    try:
        decoded: T = _decoder(kind).decode(data)  # type: ignore[arg-type]
        return decoded
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise BadFrame(f"malformed broker message: {error}") from None


class PeerRequest:
    """A call as the broker that serves it sees it."""

    def __init__(
        self, correlation_id: int, cluster_id: str, name: str, arguments: msgspec.Raw
    ) -> None:
        self.correlation_id = correlation_id
        self.cluster_id = cluster_id
        self.name = name
        self._arguments = arguments

    @classmethod
    def read(cls, frame: bytearray) -> Self:
        """Read a frame that is known to start with a whole request header."""
        _, version, correlation_id, id_length = _REQUEST_HEADER.unpack_from(frame)
        if version != PEER_API_VERSION:
            raise BadFrame(f"broker message version {version} is not one that this release knows")
        body = _REQUEST_HEADER.size + max(id_length, 0)
        if len(frame) - body > MAX_ARGUMENT_BYTES:
            raise BadFrame(f"a broker message may not have over {MAX_ARGUMENT_BYTES} bytes")
        cluster_id = frame[_REQUEST_HEADER.size : body].decode(errors="replace")
        envelope = _decode(memoryview(frame)[body:], Envelope)
        return cls(correlation_id, cluster_id, envelope.name, envelope.arguments)

    def arguments(self, call: Call[Arguments, Result]) -> Arguments:
        return _decode(self._arguments, call.arguments)

    def reply(self, result: object, batches: Sequence[Part] = ()) -> list[Part]:
        return self._frame(ErrorCode.NONE, result, batches)

    def refuse(self, error: ApiError) -> list[Part]:
        return self._frame(error.code, error.message, ())

    def _frame(self, code: ErrorCode, result: object, batches: Sequence[Part]) -> list[Part]:
        body = msgspec.msgpack.encode(result)
        head = _REPLY_HEADER.pack(self.correlation_id, code, len(body)) + body
        return [(len(head) + sum(map(len, batches))).to_bytes(4) + head, *batches]


class Peer:
    """A connection to another broker. Replies come in the order of their requests."""

    def __init__(self, connection: Connection, cluster_id: str) -> None:
        self.connection = connection
        self._cluster_id = cluster_id.encode()
        self._sent = 0

    async def call(self, call: Call[Arguments, Result], arguments: Arguments) -> Result:
        """Raises `ApiError` if the peer refused, and `OSError` if the outcome is unknown."""
        await self.send(call, arguments)
        result, _ = await self.receive(call)
        return result

    async def send(self, call: Call[Arguments, Result], arguments: Arguments) -> None:
        await self.connection.send(self.encode(call, arguments))

    async def receive(self, call: Call[Arguments, Result]) -> tuple[Result, memoryview]:
        """The result of the oldest unanswered call, and the batches attached to it."""
        return self.decode(call, await self.connection.receive())

    def encode(self, call: Call[Arguments, Result], arguments: Arguments) -> list[Part]:
        self._sent = (self._sent + 1) % 2**31
        frame = (
            _REQUEST_HEADER.pack(PEER_API_KEY, PEER_API_VERSION, self._sent, len(self._cluster_id))
            + self._cluster_id
            + msgspec.msgpack.encode((call.name, arguments))
        )
        return [len(frame).to_bytes(4) + frame]

    def decode(self, call: Call[Arguments, Result], reply: bytearray) -> tuple[Result, memoryview]:
        frame = memoryview(reply)
        if len(frame) < _REPLY_HEADER.size:
            raise BadFrame("the reply is too short to be a broker's")
        _, code, length = _REPLY_HEADER.unpack_from(frame)
        end = _REPLY_HEADER.size + length
        body = frame[_REPLY_HEADER.size : end]
        if code:
            raise ApiError(code, _decode(body, str))
        return _decode(body, call.result), frame[end:]

    async def wait_closed(self) -> None:
        """Raise `OSError` as soon as the idle connection breaks."""
        await self.connection.receive()
        raise BadFrame("the peer replied to nothing")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.connection.close()


class Dialer:
    """Opens connections to the other brokers of one cluster."""

    def __init__(
        self,
        network: Network,
        cluster_id: str,
        listener_name: str,
        credentials: "Credentials | None" = None,
    ) -> None:
        self.network = network
        self.cluster_id = cluster_id
        self.listener_name = listener_name
        self.credentials = credentials

    async def dial(self, endpoints: Mapping[str, Address]) -> Peer:
        """A failed handshake is never a `ConnectionRefusedError`, which is taken for death."""
        if not (address := endpoints.get(self.listener_name)):
            raise ConnectionError(f"it has no listener named {self.listener_name}")
        with trio.move_on_after(_CONNECT_TIMEOUT):
            socket = await self.network.connect(address)
            if self.credentials:
                return Peer(await self.credentials.present(socket), self.cluster_id)
            return Peer(Connection(socket), self.cluster_id)
        raise TimeoutError(f"{address} did not answer")
