"""Warning of a ZooKeeper outage, which nothing else shows: leaders go on serving through it."""

import logging

import trio

from kafkalite.store.interface import Store

logger = logging.getLogger(__name__)

_GRACE = 2.0  # an ensemble that elects a new leader drops every connection for a moment
_REMINDER_INTERVAL = 60.0


async def warn_of_outages(store: Store) -> None:
    while True:
        await store.wait_disconnected()
        lost_at, has_warned = trio.current_time(), False
        while not store.is_connected:
            with trio.move_on_after(_REMINDER_INTERVAL if has_warned else _GRACE) as waiting:
                await store.wait_connected()
            if waiting.cancelled_caught:
                has_warned = True
                logger.warning(
                    "No connection to %s for %.0f s. Leaders go on serving, but until it "
                    "is back no broker can be replaced and no topic or setting can change",
                    store.name,
                    trio.current_time() - lost_at,
                )
        if has_warned:
            logger.info("%s is back after %.0f s", store.name, trio.current_time() - lost_at)
