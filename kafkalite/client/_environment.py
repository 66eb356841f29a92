"""All that a client takes from the outside world, apart from trio's clock.

A simulation passes its own as the `_environment` argument of a client, which is not public API.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

from kafkalite.net.network import Network
from kafkalite.net.tcp import TcpNetwork


@dataclass(frozen=True)
class Environment:
    network: Network = field(default_factory=TcpNetwork)
    random: Random = field(default_factory=Random)
    # Seconds since 1970, for records' timestamps. A test library may replace `time.time` any time.
    wall_clock: Callable[[], float] = field(default=lambda: time.time())
