"""Asking the controller for one change, wherever the controller may be."""

from collections.abc import Awaitable, Callable
from typing import Protocol

from kafkalite.client._admin.repeats import make_once
from kafkalite.client._cluster import Cluster
from kafkalite.client._errors import check, refusal
from kafkalite.protocol.api import Api, Request, Response
from kafkalite.protocol.errors import ErrorCode


class Result(Protocol):
    error_code: int
    error_message: str | None


async def change(
    cluster: Cluster,
    action: str,
    api: Api[Request, Response],
    request: Request,
    result_in: Callable[[Response], Result],
    is_made: Callable[[], Awaitable[bool]] | None = None,
) -> None:
    """`is_made` is for a change that is refused if it is made again."""

    async def attempt() -> None:
        result = result_in(await cluster.ask_controller(api, request))
        code, detail = result.error_code, result.error_message
        # The controller knows every topic. And work that timed out goes on without us, so asking
        # again would only be refused.
        if code in (ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, ErrorCode.REQUEST_TIMED_OUT):
            raise refusal(code, action, detail, final=True)
        check(code, action, detail)

    await (make_once(cluster, attempt, is_made) if is_made else cluster.retry(attempt))
