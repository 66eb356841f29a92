"""Kafka's performance tools move every record. Their timings are for the benchmarks to judge."""

import pytest

from tests.compat.ecosystem.support import PATIENCE_S, create_topics, read_topic
from tests.compat.ecosystem.tools.support import run_tool

pytestmark = pytest.mark.timeout(600)

COUNT, SIZE = 20_000, 100


@pytest.mark.parametrize("transactional", [False, True], ids=["plain", "transactional"])
def test_the_consumer_reads_what_the_producer_wrote(bootstrap, topic, transactional):
    create_topics(bootstrap, topic)
    options = (
        ["--transactional-id", topic, "--transaction-duration-ms=100"] if transactional else []
    )
    output = run_tool(
        "org.apache.kafka.tools.ProducerPerformance",
        *("--topic", topic, f"--num-records={COUNT}", f"--record-size={SIZE}", "--throughput=-1"),
        *(*options, "--producer-props", f"bootstrap.servers={bootstrap}"),
    )
    assert output.splitlines()[-1].startswith(f"{COUNT} records sent")

    output = run_tool(
        "org.apache.kafka.tools.ConsumerPerformance",
        *("--bootstrap-server", bootstrap, "--topic", topic, "--group", topic),
        *(f"--messages={COUNT}", f"--timeout={PATIENCE_S * 500}"),
    )
    heading, row = (line.split(", ") for line in output.splitlines())
    assert dict(zip(heading, row, strict=True))["data.consumed.in.nMsg"] == str(COUNT)
    assert [len(each.value()) for each in read_topic(bootstrap, topic)] == [SIZE] * COUNT
