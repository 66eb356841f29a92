"""Starts that are refused on real Kafka data, which stays as it was to the byte."""

import json
import subprocess
import sys

import pytest

from tests.support.takeover.history import LAST
from tests.support.takeover.remains import assert_refused, files_in, znodes_in, zookeeper_client

pytestmark = pytest.mark.timeout(900)


def flip_a_bit(data, _client):
    segment = min((data / "ledger-0").glob("*.log"))
    content = bytearray(segment.read_bytes())
    content[-1] ^= 1
    segment.write_bytes(content)


def set_config(path, config):
    value = json.dumps({"version": 1, "config": config}).encode()
    return lambda _data, client: client.set(path, value)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (flip_a_bit, "is damaged at byte"),
        (lambda _, client: client.ensure_path("/kafka-acl/Topic/events"), "holds ACLs"),
        (lambda _, client: client.set("/cluster/id", b'{"id":"other"}'), "is from cluster"),
        (set_config("/config/topics/events", {"remote.storage.enable": "true"}), "tiered storage"),
    ],
)
def test_refusal(stopped, tmp_path, zookeeper_connect, spoil, cause):
    properties, overrides = stopped[1].copy(LAST, tmp_path / "broker", zookeeper_connect)
    data = properties.with_name("data")
    with zookeeper_client(zookeeper_connect) as client:
        spoil(data, client)
    assert_refused(cause, properties, overrides, data, zookeeper_connect)


def test_a_check_changes_nothing(stopped, tmp_path, zookeeper_connect):
    properties, overrides = stopped[1].copy(LAST, tmp_path / "broker", zookeeper_connect)
    before = files_in(tmp_path), znodes_in(zookeeper_connect)
    command = [sys.executable, "-m", "kafkalite.broker", properties, "--check"]
    output = subprocess.check_output([*command, *(f"--override={o}" for o in overrides)], text=True)
    assert output.endswith("can be taken over.\n")
    assert (files_in(tmp_path), znodes_in(zookeeper_connect)) == before
