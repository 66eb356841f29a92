"""How a call between brokers is declared, and how it can fail. `peer` makes the calls."""

from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Generic, TypeVar

import msgspec
import trio

from kafkalite.protocol.errors import ApiError

Arguments = TypeVar("Arguments")
Result = TypeVar("Result")

# Whatever can end an exchange with a peer. The remedy is the same for all: connect again.
PEER_FAILURES = (OSError, ApiError, trio.TooSlowError)


@dataclass(frozen=True)
class Call(Generic[Arguments, Result]):
    name: str
    arguments: type[Arguments]
    result: type[Result]


class Empty(msgspec.Struct, frozen=True):
    pass


class Envelope(msgspec.Struct, array_like=True):
    name: str
    arguments: msgspec.Raw


async def failure_of(exchange: Awaitable[None]) -> str | None:
    """Describes which of `PEER_FAILURES` ended it, in whichever of its tasks."""
    failure = None
    try:
        await exchange
    except* PEER_FAILURES as group:
        failure = str(group.exceptions[0])
    return failure
