"""Only the controller changes the cluster, so any broker passes such requests on to it."""

from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

import trio

from kafkalite.broker.api.context import Services
from kafkalite.broker.metadata.control import ADMINISTER, AdminRequest, Operation, Outcome
from kafkalite.protocol.errors import ApiError, ErrorCode

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

NAMED_TWICE = ApiError(ErrorCode.INVALID_REQUEST, "The request names this more than once.")

# Some clients send a timeout of 0 to mean "do not wait for leaders", which takes no time here.
_MIN_TIMEOUT = 5.0
_AT_ONCE = 100


async def administer(
    services: Services,
    operations: Mapping[Key, Operation | ApiError],
    timeout_ms: int = 30_000,
    validate_only: bool = False,
) -> dict[Key, Outcome]:
    """Each operation's outcome, under its key. An `ApiError` stands for one already refused."""
    valid = {key: op for key, op in operations.items() if not isinstance(op, ApiError)}
    refused = {key: Outcome.of(op) for key, op in operations.items() if isinstance(op, ApiError)}
    timed_out = ApiError(ErrorCode.REQUEST_TIMED_OUT, "The controller did not answer in time.")
    outcomes = [Outcome.of(timed_out)] * len(valid)
    if valid:
        with trio.move_on_after(max(timeout_ms / 1000, _MIN_TIMEOUT)):
            try:
                request = AdminRequest(list(valid.values()), validate_only)
                async with services.forwarding:
                    outcomes = (await services.controller.call(ADMINISTER, request)).outcomes
            except ApiError as error:
                outcomes = [Outcome.of(error)] * len(valid)
    return refused | dict(zip(valid, outcomes, strict=True))


async def for_each(items: Sequence[Item], work: Callable[[Item], Awaitable[None]]) -> None:
    """Several at once, for work that waits on a disk or on replication, which many can share."""
    remaining = iter(items)

    async def work_on_remaining() -> None:
        for item in remaining:
            await work(item)
            await trio.lowlevel.checkpoint()

    async with trio.open_nursery() as nursery:
        for _ in range(min(len(items), _AT_ONCE)):
            nursery.start_soon(work_on_remaining)


def repeated(keys: Iterable[Key]) -> set[Key]:
    return {key for key, count in Counter(keys).items() if count > 1}
