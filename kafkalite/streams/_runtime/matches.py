"""Finds the topics that an application's patterns match, and notices when they change."""

import trio

from kafkalite.client import Admin, TopicInfo
from kafkalite.streams._app import App
from kafkalite.streams._runtime import topics
from kafkalite.streams._runtime.errors import StartOver, StreamsError
from kafkalite.streams._runtime.retries import logger, persist
from kafkalite.streams._topology import Topology

_INTERVAL = 2.0


async def find(admin: Admin, app: App, *, is_first: bool) -> dict[str, TopicInfo]:
    """A running worker waits for a pattern whose topics have all been deleted."""
    found: set[str] = set()
    for pattern in app.source_patterns:
        patience = 1
        while not (names := app.matching(present := await admin.list_topics(), pattern)):
            message = f"{app.id!r} reads the topics that match {pattern.pattern}, and none does."
            if not is_first and patience == 1:
                logger.warning("%s Waiting for one.", message)
            elif is_first and not patience:
                raise StreamsError(f"{message} Create one.")
            patience -= 1
            await trio.sleep(_INTERVAL)
        if own := sorted(set(filter(pattern.fullmatch, present)) - names):
            logger.warning("%s leaves out the internal topics %s.", pattern.pattern, ", ".join(own))
        found |= names
    return await topics.find(admin, found) if found else {}


async def have_changed(admin: Admin, topology: Topology) -> bool:
    return topology.app.matching(await admin.list_topics()) != topology.matched_topics


async def wait_for_change(admin: Admin, topology: Topology) -> None:
    while not await persist(lambda: have_changed(admin, topology)):
        await trio.sleep(_INTERVAL)


async def require_unchanged(admin: Admin, topology: Topology) -> None:
    """Before a commit that moves time on, which would make a new topic's first records late."""
    if topology.has_timely_pattern and await have_changed(admin, topology):
        raise StartOver("The topics that match a pattern have changed.")
