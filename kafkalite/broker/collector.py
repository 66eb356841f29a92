"""Keeps Python's garbage collector from going through every partition again and again.

A full collection holds the loop for about 5 ms for each 1,000 partitions. So whatever survives one
is frozen, and later ones pass it over. Reference counts still free it. Only cycles among frozen
objects have to wait, for the occasional collection that looks at everything.
"""

import gc
import time

_OLDEST_GENERATION = 2
_THAW_INTERVAL = 600.0


def freeze_survivors() -> None:
    thaw_at = time.monotonic() + _THAW_INTERVAL

    def around_collection(phase: str, info: dict[str, int]) -> None:
        nonlocal thaw_at
        if info["generation"] < _OLDEST_GENERATION:
            return
        if phase == "stop":
            gc.freeze()
        elif (now := time.monotonic()) >= thaw_at:
            thaw_at = now + _THAW_INTERVAL
            gc.unfreeze()

    gc.freeze()
    gc.callbacks.append(around_collection)
