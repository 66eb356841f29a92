"""The programs that run the jobs.

Each gets the arguments KIND WINDOW_MS NAME BOOTSTRAP STATE_DIRECTORY. It reads NAME-orders and
NAME-customers, and writes NAME-results. Once it has loaded, it prints its consumer group, and
starts when it reads a line. A JVM stops at the next line and is then used again, since it is warm.
The others stop on SIGTERM.

kafkalite and Kafka Streams commit every 0.1 s, as by default. Quix Streams' default of 5 s is
longer than a round, so it commits after each `QUIX_COMMIT` records, which takes it up to 3 s.
"""

import functools
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tests.support.apache_kafka import jvm
from tests.support.ecosystem.quix.environment import quix_python
from tests.support.ecosystem.streams import shop

QUIX_COMMIT = 20_000

_HERE = Path(__file__).parent


class Side(NamedTuple):
    label: str
    command: Callable[[], list]
    is_jvm: bool = False
    most_keys: float = math.inf
    only_final: bool = False  # With few keys, it gives a window's result when that closes.


@functools.cache
def _java():
    # A compiler thread that ended would take the record of its CPU time with it.
    options = ["-Xmx512M", "-XX:-UseDynamicNumberOfCompilerThreads"]
    return jvm.command(shop.build(_HERE / "Jobs.java"), "Jobs", options=options, logging="tool")


def _quix():
    return [quix_python(), _HERE / "on_quix.py", QUIX_COMMIT]


def kafkalite(label="kafkalite", *options):
    return Side(label, lambda: [sys.executable, "-m", "tests.bench.streams.on_kafkalite", *options])


JAVA = Side("Kafka Streams", _java, is_jvm=True)
# It would need ten minutes for five million keys. A smaller state can only help it.
QUIX = Side("Quix Streams", _quix, most_keys=200_000, only_final=True)
