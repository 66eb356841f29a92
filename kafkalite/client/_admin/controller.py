"""Asking the controller for one change, wherever the controller may be."""

from collections.abc import Awaitable, Callable

from kafkalite.client._cluster import Cluster
from kafkalite.client._errors import check, refusal
from kafkalite.net.network import Address
from kafkalite.protocol.errors import ErrorCode


async def change(
    cluster: Cluster, action: str, ask: Callable[[Address], Awaitable[tuple[int, str | None]]]
) -> None:
    """`ask` returns the error code and message of the controller's answer."""

    async def attempt() -> None:
        code, detail = await ask(cluster.controller())
        # The controller knows every topic. And work that timed out goes on without us, so asking
        # again would only be refused.
        if code in (ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, ErrorCode.REQUEST_TIMED_OUT):
            raise refusal(code, action, detail, final=True)
        check(code, action, detail)

    await cluster.retry(attempt)
