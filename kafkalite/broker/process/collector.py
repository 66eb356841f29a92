"""Keeps Python's garbage collector from going through every partition again and again.

A full collection holds the loop for about 5 ms for each 1,000 partitions. So whatever survives one
is frozen, and later ones pass it over. Reference counts still free it, but not if it is part of a
cycle, as an ended controller is. So a collection looks at everything again once the heap has grown
by half. That bounds the garbage, and the cost stays in proportion to the growth.
"""

import gc
import sys
import time

_OLDEST_GENERATION = 2
# Python's own first threshold is 700 objects, so all that a large request makes would be looked at
# three times before it was freed. Full collections come about as often as they otherwise would.
_THRESHOLDS = 10_000, 2, 2
_THAW_GROWTH = 1.5
_THAW_INTERVAL = 600.0  # for a heap that has turned to garbage without growing


def freeze_survivors() -> None:
    is_thawed = True
    thaw_at, thaw_above = 0.0, 0.0

    def freeze() -> None:
        nonlocal is_thawed, thaw_at, thaw_above
        gc.freeze()
        if is_thawed:
            is_thawed = False
            thaw_at = time.monotonic() + _THAW_INTERVAL
            thaw_above = sys.getallocatedblocks() * _THAW_GROWTH

    def around_collection(phase: str, info: dict[str, int]) -> None:
        nonlocal is_thawed
        if info["generation"] < _OLDEST_GENERATION:
            return
        if phase == "stop":
            freeze()
        elif sys.getallocatedblocks() > thaw_above or time.monotonic() >= thaw_at:
            is_thawed = True
            gc.unfreeze()

    freeze()
    gc.set_threshold(*_THRESHOLDS)
    gc.callbacks.append(around_collection)
