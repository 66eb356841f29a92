"""Only the controller changes the cluster, so any broker passes such requests on to it."""

from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Iterable, Sequence
from typing import TypeVar

import trio

from kafkalite.broker.api.context import Services
from kafkalite.broker.metadata.control import ADMINISTER, AdminRequest, Operation, Outcome
from kafkalite.protocol.errors import ApiError, ErrorCode

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

# Some clients send a timeout of 0 to mean "do not wait for leaders", which takes no time here.
_MIN_TIMEOUT = 5.0
_AT_ONCE = 100


async def administer(
    services: Services,
    operations: Sequence[Operation | ApiError],
    timeout_ms: int = 30_000,
    validate_only: bool = False,
) -> list[Outcome]:
    """One outcome for each operation. An `ApiError` stands for one that is already refused."""
    valid = [operation for operation in operations if not isinstance(operation, ApiError)]
    timed_out = ApiError(ErrorCode.REQUEST_TIMED_OUT, "The controller did not answer in time.")
    outcomes = [Outcome.of(timed_out)] * len(valid)
    if valid:
        with trio.move_on_after(max(timeout_ms / 1000, _MIN_TIMEOUT)):
            try:
                request = AdminRequest(valid, validate_only)
                async with services.forwarding:
                    outcomes = (await services.controller.call(ADMINISTER, request)).outcomes
            except ApiError as error:
                outcomes = [Outcome.of(error)] * len(valid)
    answers = iter(outcomes)
    return [Outcome.of(op) if isinstance(op, ApiError) else next(answers) for op in operations]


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


def duplicate_error() -> ApiError:
    return ApiError(ErrorCode.INVALID_REQUEST, "The request names this more than once.")
