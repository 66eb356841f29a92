"""What brokers and clients need from a network, so that a simulated one can stand in for TCP."""

import ipaddress
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

from kafkalite.protocol.parts import Buffer as Buffer

Callback = Callable[[], None]


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Read `host:port` or `[ipv6]:port`. The host may be empty."""
        host, colon, port = text.strip().rpartition(":")
        if not (colon and port.isascii() and port.isdigit() and int(port) < 65536):
            raise ValueError(f"{text!r} is not of the form host:port")
        return cls(host.removeprefix("[").removesuffix("]"), int(port))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower().removesuffix(".").rpartition(".")[2] == "localhost"


class Socket(ABC):
    """A connected byte stream. Every failure, use after `close` included, is an `OSError`.

    A task awaits `receive` and `send`. A broker's turn cannot wait, so it uses `watch` and the
    `_now` forms, which a socket that is only for clients may leave out.
    """

    peer: Address
    has_ended = False  # TLS has read the peer's goodbye, of which no selector will tell

    @abstractmethod
    async def receive(self) -> Buffer:
        """Wait for bytes; none means the peer closed. They are valid until the next `await`."""

    async def receive_into(self, space: memoryview) -> Buffer:
        """The same, but a socket may read straight into `space`, and return the start of that."""
        return await self.receive()

    @abstractmethod
    async def send(self, buffers: Sequence[Buffer]) -> None:
        """Send everything, waiting only if the peer is not keeping up. One sender at a time."""

    def watch(self, on_readable: Callback) -> None:
        """Have the network's selector give this callback while there is something to receive."""
        raise NotImplementedError

    def unwatch(self) -> None:
        """Closing does this too."""
        raise NotImplementedError

    def receive_now(self, space: memoryview | None = None) -> Buffer | None:
        """As `receive_into`, or None instead of waiting. The next read may overwrite the bytes."""
        raise NotImplementedError

    def send_now(self, buffers: Sequence[Buffer]) -> Sequence[Buffer] | None:
        """None if all has gone. Otherwise the next call must be `send`, with what this returns."""
        raise NotImplementedError

    def has_hung_up(self) -> bool:
        """Whether the peer is known to have closed, told without taking any of its bytes."""
        return False

    @abstractmethod
    def close(self) -> None: ...


class Listener(ABC):
    port: int

    @abstractmethod
    async def accept(self) -> Socket: ...

    @abstractmethod
    def close(self) -> None: ...


class Selector(ABC):
    """Knows which of a network's watched sockets have something to receive."""

    @abstractmethod
    def readable(self) -> list[Callback]: ...

    @abstractmethod
    async def wait(self) -> None:
        """Until `readable` has something. Other tasks always get to run."""

    @abstractmethod
    def close(self) -> None: ...


class Network(ABC):
    selector: Selector

    @abstractmethod
    async def connect(self, address: Address) -> Socket:
        """Raises `ConnectionRefusedError` only if the host answered that nothing listens there."""

    @abstractmethod
    async def listen(self, address: Address) -> list[Listener]:
        """Listen on every address that the host name stands for, all on the same port."""
