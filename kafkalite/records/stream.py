"""Every match, oldest first, in memory that does not grow with the topic."""

import heapq
from collections import deque
from collections.abc import Awaitable, Callable, Mapping

from kafkalite.client import KafkaError
from kafkalite.records.scan import Match, Reading, Scan, Span


async def stream(
    scan: Scan,
    spans: Mapping[int, Span],
    take: Callable[[list[Match]], Awaitable[None]],
    limit: float,
) -> dict[int, int]:
    """Each partition keeps its order, and timestamps decide between them.

    Returns the offset that each was read to.
    """
    readings = {index: Reading(scan, index, *span) for index, span in spans.items()}
    waiting: dict[int, deque[Match]] = {index: deque() for index in spans}
    # By the time of a partition's next match, or else by how far in time it has been read. So one
    # with no more matches does not have to be read to its end before the others' are given.
    turns = [(-2, index) for index in sorted(spans)]
    ready: list[Match] = []
    while turns and len(ready) < limit:
        _, index = heapq.heappop(turns)
        reading, matches = readings[index], waiting[index]
        if matches:
            ready.append(matches.popleft())
        elif reading.is_done:
            continue
        else:
            await take(ready)
            limit, ready = limit - len(ready), []
            try:
                matches += await reading.step()
            except KafkaError as error:
                scan.problems[index] = str(error)
                continue
        time = matches[0].record.timestamp if matches else reading.timestamp
        heapq.heappush(turns, (time, index))
    await take(ready)
    return {index: reading.position for index, reading in readings.items()}
