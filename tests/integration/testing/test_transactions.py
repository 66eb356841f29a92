"""The test cluster's helpers and faults, where there are markers and aborted records."""

import contextlib

import pytest

from kafkalite.client import BrokerError, TopicPartition
from kafkalite.client.blocking import Admin, Consumer, Producer

DENIED = "TRANSACTIONAL_ID_AUTHORIZATION_FAILED"


def values(kafka, **options):
    return [record.value for record in kafka.read("t", **options)]


def test_reading_and_catching_up_pass_over_markers_and_aborted_records(kafka):
    assert kafka.transaction_coordinator("id") == 1
    with (
        Producer(kafka.bootstrap_servers, transactional_id="id") as producer,
        Admin(kafka.bootstrap_servers) as admin,
    ):
        with producer.transaction():
            producer.send("t", b"committed")
        with pytest.raises(TimeoutError, match="had committed 0 of"):
            kafka.wait_until_caught_up("g", "t", timeout=0.1)
        admin.alter_group_offsets("g", {TopicPartition("t", 0): 1})
        with contextlib.suppress(LookupError), producer.transaction():
            producer.send("t", b"aborted").wait()
            assert values(kafka) == [b"committed"]
            with pytest.raises(TimeoutError, match="had committed 1 of 3"):
                kafka.wait_until_caught_up("g", "t", timeout=0.1)
            raise LookupError
    kafka.wait_until_caught_up("g", "t")
    assert values(kafka) == [b"committed"]
    assert values(kafka, read_committed=False) == [b"committed", b"aborted"]


def test_each_step_of_a_transaction_can_be_refused(kafka):
    kafka.seed("in", ["x"])

    def copy():
        options = {"group": "g", "auto_commit": False, "offset_reset": "earliest"}
        with (
            Consumer(kafka.bootstrap_servers, **options) as consumer,
            Producer(kafka.bootstrap_servers, transactional_id="id") as producer,
        ):
            consumer.assign([TopicPartition("in", 0)])
            with producer.transaction(consumer):
                producer.send("t", next(consumer).value)

    for api, topic in [
        ("AddPartitionsToTxn", "t"),
        ("AddOffsetsToTxn", None),
        ("TxnOffsetCommit", "in"),
        ("EndTxn", None),
    ]:
        with kafka.fail_requests(api, DENIED, topic=topic), pytest.raises(BrokerError) as raised:
            copy()
        assert (api, raised.value.code) == (api, DENIED)
        assert (values(kafka), kafka.committed("g", "in")) == ([], {})
    with kafka.drop_replies("EndTxn") as fault:
        copy()
    kafka.wait_until_caught_up("g", "in")
    assert fault.hits == 1
    assert values(kafka) == [b"x"]
