"""Decides whether Kafka is warm on a workload, from its passes over that workload so far.

A JVM interprets a method until it has been called thousands of times, and then compiles it on the
same cores that serve requests. Until that is over, Kafka runs at a fraction of its speed.
"""

import statistics

JIT_CORES = 0.05  # all brokers' compiler threads together
WINDOW = 3  # passes

_RISE = 1.03  # less than this is no rise


def is_rate(key):
    """A rate gets better by rising. Any other figure, such as a time, does so by falling."""
    return key.endswith("_per_s")


def compilers_are_quiet(passes):
    """The mean, because compiling comes in bursts that a median would overlook."""
    recent = [each["beside"]["jit_cores"] for each in passes[-WINDOW:]]
    return len(recent) == WINDOW and statistics.fmean(recent) < JIT_CORES


def has_stopped_rising(passes, key):
    """The last passes are typically no faster than the best of those just before them."""
    if len(passes) < 2 * WINDOW:
        return False
    speeds = [each[key] if is_rate(key) else 1 / each[key] for each in passes[-2 * WINDOW :]]
    return statistics.median(speeds[WINDOW:]) <= _RISE * max(speeds[:WINDOW])


def is_warm(passes, key):
    return compilers_are_quiet(passes) and has_stopped_rising(passes, key)
