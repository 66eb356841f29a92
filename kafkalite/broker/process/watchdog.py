"""Ends a broker whose loop is stuck.

kazoo's own thread would keep the session alive, and with it every leadership, for ever.
"""

import faulthandler
import os
import threading
import time

import trio

_TICK = 1.0


async def watch_loop(patience: float) -> None:
    missed_ticks = 0

    def count() -> None:
        # Ticks are counted rather than timed, so a process that was paused is not taken for stuck.
        nonlocal missed_ticks
        while missed_ticks * _TICK < patience:
            time.sleep(_TICK)
            missed_ticks += 1
        os.write(2, f"The broker has been stuck for {patience:g} s, so it is exiting.\n".encode())
        faulthandler.dump_traceback()
        os._exit(1)

    threading.Thread(target=count, name="watchdog", daemon=True).start()
    while True:
        missed_ticks = 0
        await trio.sleep(_TICK)
