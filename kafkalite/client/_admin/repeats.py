"""Retrying a change that the cluster refuses to make twice, such as creating a topic."""

from collections.abc import Awaitable, Callable

from kafkalite.client._cluster import Cluster
from kafkalite.client._errors import BrokerError


async def make_once(
    cluster: Cluster, attempt: Callable[[], Awaitable[None]], is_made: Callable[[], Awaitable[bool]]
) -> None:
    """If the reply to one attempt is lost, the next is refused for what the first has done."""
    was_needed, attempts = False, 0

    async def attempt_or_confirm() -> None:
        nonlocal was_needed, attempts
        if not attempts:
            was_needed = not await is_made()
        attempts += 1
        try:
            await attempt()
        except BrokerError as error:
            if error.retriable or not (attempts > 1 and was_needed and await is_made()):
                raise

    await cluster.retry(attempt_or_confirm)
