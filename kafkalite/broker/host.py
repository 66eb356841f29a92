"""Everything outside a broker that it touches. A simulation supplies its own."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

from kafkalite.broker.log.disk import Disk
from kafkalite.net.network import Network
from kafkalite.store.interface import Connector


@dataclass(frozen=True)
class Host:
    name: str
    network: Network
    disk: Disk
    connect_store: Connector
    rng: random.Random
    now_ms: Callable[[], int]  # the wall clock; timeouts use trio's
    max_descriptors: int = 10_240


def no_store() -> NoReturn:
    """For a host in KRaft mode, until its node has a client of the quorum."""
    raise AssertionError("this host has no store yet")


class BrokerError(Exception):
    """The broker cannot start, or go on. The message is one line, with the cause and remedy."""
