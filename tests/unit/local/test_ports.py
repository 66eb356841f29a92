import contextlib
import socket

import pytest

from kafkalite.local import ports
from kafkalite.local.errors import ClusterError


@pytest.fixture
def block(monkeypatch):
    """Shrinks the pool to two ports, which a claim on the real pool keeps ours."""
    with contextlib.ExitStack() as claims:
        second = ports.claim_ports(2, claims)[1]
        monkeypatch.setattr(ports, "_POOL", range(second, second + 2))
        yield [second, second + 1]


def test_claimed_ports_are_kept_while_nothing_listens(block):
    with contextlib.ExitStack() as claims:
        assert ports.claim_ports(2, claims) == block
        with pytest.raises(ClusterError, match="Too few ports"):
            ports.claim_ports(1, claims)
    with contextlib.ExitStack() as claims:
        assert ports.claim_ports(2, claims) == block


def test_a_surviving_broker_keeps_the_port_of_a_dead_one(block):
    with (
        socket.create_server((ports.HOST, block[1])),
        contextlib.ExitStack() as claims,
        pytest.raises(ClusterError, match="Too few ports"),
    ):
        ports.claim_ports(1, claims)


def test_a_large_cluster_spans_blocks():
    with contextlib.ExitStack() as claims:
        assert len(set(ports.claim_ports(25, claims))) == 25
