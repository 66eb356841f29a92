"""`./run sim`: many seeded runs, on every core."""

import argparse
import gc
import logging
import os
import random
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import trio

from tests.support.sim.run import run_seed
from tests.support.sim.scheduler import current_process
from tests.support.sim.streams_run import run_streams_seed

RUNS = {"brokers": run_seed, "kraft": partial(run_seed, kraft=True), "streams": run_streams_seed}


class VirtualTimeFormatter(logging.Formatter):
    def format(self, record):
        return (
            f"{trio.current_time():9.4f} {current_process.get() or ''!s:8} {super().format(record)}"
        )


def run_both(seed):
    """A run of stream workers takes several times as long as one of the brokers alone."""
    counts, digest = run_seed(seed)
    if seed % 5 == 0:
        more, digest = run_streams_seed(seed)
        counts = Counter(counts) + more
    return counts, digest


def attempt(run, seed):
    try:
        return run(seed)[0]
    except Exception:
        return traceback.format_exc(limit=-3)


def main():
    parser = argparse.ArgumentParser(prog="./run sim", description=__doc__)
    parser.add_argument("--seed", type=int, help="the first seed; alone, replay it with its log")
    parser.add_argument("--runs", type=int, help="how many seeds in a row (default: 100)")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="processes to use")
    parser.add_argument(
        "--only", choices=RUNS, help="default: brokers, and streams in every fifth seed"
    )
    arguments = parser.parse_args()
    run, flags = (
        RUNS.get(arguments.only, run_both),
        f" --only {arguments.only}" * bool(arguments.only),
    )
    first = random.randrange(10**9) if arguments.seed is None else arguments.seed
    seeds = range(first, first + (arguments.runs or (100 if arguments.seed is None else 1)))
    if len(seeds) == 1:
        handler = logging.StreamHandler(sys.stdout)
        handler.setFormatter(VirtualTimeFormatter())
        logging.basicConfig(level=logging.INFO, handlers=[handler])
        counts, digest = run(first)
        print(f"Seed {first} passed: {dict(counts)}. Its trace is {digest[:16]}.")
        return 0

    gc.freeze()
    gc.set_threshold(50_000)
    started, totals, failed = time.monotonic(), Counter(), 0
    with ProcessPoolExecutor(arguments.jobs) as pool:
        results = pool.map(partial(attempt, run), seeds)
        for done, (seed, result) in enumerate(zip(seeds, results, strict=True), 1):
            if isinstance(result, str):
                failed += 1
                print(
                    f"Seed {seed} FAILED. Replay it with: ./run sim --seed {seed}{flags}\n{result}",
                    flush=True,
                )
            else:
                totals += result
            if done % 250 == 0:
                print(f"{done} of {len(seeds)} seeds, {failed} failed", flush=True)
    print(f"Seeds {seeds[0]} to {seeds[-1]} in {time.monotonic() - started:.0f} s: {dict(totals)}")
    print(f"{len(seeds) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
