"""Asking the controller for one change, wherever the controller may be."""

from collections.abc import Callable
from typing import Protocol

from kafkalite.client._cluster import Cluster
from kafkalite.client._errors import check, refusal
from kafkalite.protocol.api import Api, Request, Response
from kafkalite.protocol.errors import ErrorCode


class _Result(Protocol):
    error_code: int
    error_message: str | None


async def change(
    cluster: Cluster,
    action: str,
    api: Api[Request, Response],
    request: Request,
    result_in: Callable[[Response], _Result],
) -> None:
    async def attempt() -> None:
        result = result_in(await cluster.ask_controller(api, request))
        code, detail = result.error_code, result.error_message
        # The controller knows every topic. And work that timed out goes on without us, so asking
        # again would only be refused.
        if code in (ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, ErrorCode.REQUEST_TIMED_OUT):
            raise refusal(code, action, detail, final=True)
        check(code, action, detail)

    await cluster.retry(attempt)
