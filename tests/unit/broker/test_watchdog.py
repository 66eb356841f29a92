import subprocess
import sys

PROGRAM = """
import threading, trio
from kafkalite.broker.process import watchdog

async def main():
    watchdog._TICK = 0.01
    async with trio.open_nursery() as nursery:
        nursery.start_soon(watchdog.watch_loop, 1.0)
        await trio.sleep(1.5)
        print("outlived its patience", flush=True)
        threading.Event().wait()

trio.run(main)
"""


def test_only_a_stuck_loop_ends_the_process_and_it_shows_where():
    ended = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert (ended.returncode, ended.stdout) == (1, "outlived its patience\n")
    assert "The broker has been stuck for 1 s" in ended.stderr
    assert "line 11 in main" in ended.stderr
