"""How much the controller may be asked to do, and to remember."""

import pytest

from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages import create_topics as creation
from tests.support.wire import Wire

LONG_SETTING = "leader.replication.throttled.replicas"


@pytest.fixture
def wire(shared_cluster):
    with Wire(shared_cluster.address(1)) as wire:
        yield wire


def validate(wire, count, partitions):
    topics = [creation.CreatableTopic(f"many-{n}", partitions, 1) for n in range(count)]
    request = creation.CreateTopicsRequest(topics, validate_only=True)
    return {result.error_code for result in wire.call(creation.CREATE_TOPICS, request).topics}


def test_one_request_may_ask_only_so_much(wire):
    assert validate(wire, 200, 10) == {0}
    assert validate(wire, 10_001, 1) == {ErrorCode.POLICY_VIOLATION}
    assert validate(wire, 11, 20_000) == {ErrorCode.POLICY_VIOLATION}


@pytest.mark.parametrize("partitions", [20_001, 2**31 - 1])
def test_a_topic_may_have_only_so_many_partitions(wire, partitions):
    assert validate(wire, 1, partitions) == {ErrorCode.INVALID_PARTITIONS}


def test_what_would_not_fit_in_a_znode_is_refused(wire, topic):
    assert wire.create(topic, 1, 1).error_code == 0
    for number in range(40):
        result = wire.alter(topic, {LONG_SETTING: f"{number}:" + "1" * 32_000}, operation=2)
        if result.error_code:
            break
    assert "1 MB znode" in result.error_message
    assert wire.alter(topic, {LONG_SETTING: None}, operation=1).error_code == 0
