import contextlib
import re

import pytest

from kafkalite.client.blocking import Producer


def rows(shell, line):
    headings, *rest = (re.split(" *\t", each) for each in shell.lines(f"kl-transactions {line}"))
    return [dict(zip(headings, row, strict=False)) for row in rest]


@pytest.fixture
def producer(bootstrap, shell, topic):
    shell.run(f"kl-topics --create --topic {topic} --partitions 2 --replication-factor 3")
    with Producer(bootstrap, transactional_id=topic) as producer:
        yield producer


def test_an_open_transaction_is_shown_and_cannot_be_aborted(shell, topic, producer):
    where = f"--topic {topic} --partition 1"
    with producer.transaction():
        producer.send(topic, b"x", partition=1, timestamp=1000).wait()
        (described,) = rows(shell, f"describe --transactional-id {topic}")
        assert described["TransactionState"] == "Ongoing"
        assert described["TransactionTimeoutMs"] == "60000"
        assert described["TopicPartitions"] == f"{topic}-1"
        listed = {
            "TransactionalId": topic,
            "Coordinator": described["CoordinatorId"],
            "ProducerId": described["ProducerId"],
            "TransactionState": "Ongoing",
        }
        assert listed in rows(shell, "list")
        assert listed not in rows(shell, "list --duration-filter 3600000")
        assert rows(shell, f"describe-producers {where}") == [
            {
                "ProducerId": described["ProducerId"],
                "ProducerEpoch": "0",
                "LatestCoordinatorEpoch": "-1",
                "LastSequence": "0",
                "LastTimestamp": "1000",
                "CurrentTransactionStartOffset": "0",
            }
        ]
        # It is old by its timestamp, but its coordinator knows of it.
        assert rows(shell, f"find-hanging --topic {topic}") == []
        assert (
            rows(shell, f"find-hanging --topic {topic} --broker-id {listed['Coordinator']}") == []
        )

        assert "at offset 5" in shell.refusal(f"kl-transactions abort {where} --start-offset 5")
        by_producer = "--producer-epoch 0 --coordinator-epoch -1 --producer-id"
        for target in "--start-offset 0", f"{by_producer} {described['ProducerId']}":
            assert "has it as Ongoing" in shell.refusal(f"kl-transactions abort {where} {target}")
        refusal = shell.refusal(f"kl-transactions abort {where} {by_producer} 987654321")
        assert "no open transaction" in refusal
        (state,) = rows(shell, f"describe-producers {where}")
        assert state["CurrentTransactionStartOffset"] == "0"


def test_the_console_consumer_reads_at_either_isolation_level(shell, topic, producer):
    with contextlib.suppress(LookupError), producer.transaction():
        producer.send(topic, b"aborted", partition=0).wait()
        raise LookupError
    with producer.transaction():
        producer.send(topic, b"committed", partition=0)
    consume = f"kl-console-consumer --topic {topic} --from-beginning --max-messages"
    assert shell.lines(f"{consume} 2 --isolation-level read_uncommitted") == [
        "aborted",
        "committed",
    ]
    assert shell.lines(f"{consume} 1 --isolation-level read_committed") == ["committed"]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("describe --transactional-id never-used", "no such transactional id"),
        ("describe --transactional-id ''", "cannot be empty"),
        ("abort --topic t --partition 0", "--start-offset"),
        ("abort --topic t --partition 0 --producer-id 1", "needs --producer-epoch"),
        ("find-hanging", "--topic or --broker-id"),
        ("find-hanging --broker-id 99", "No broker 99"),
    ],
)
def test_what_cannot_be_done_is_explained(shell, line, complaint):
    assert complaint in shell.refusal(f"kl-transactions {line}")
