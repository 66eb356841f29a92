import pytest
from confluent_kafka import Producer

from tests.support.wait import wait_until

RATE = "--add-config producer_byte_rate=1024"


@pytest.mark.parametrize(
    ("entity", "done", "owners"),
    [
        ("--user q1", "config for user q1", "user-principal 'q1'"),
        (
            "--entity-type clients --entity-name 'q 2/*'",
            "config for client q 2/*",
            "client-id 'q 2/*'",
        ),
        (
            "--entity-type users --entity-default --entity-type clients --entity-name q3",
            "default config for users in the cluster",
            "the default user-principal, client-id 'q3'",
        ),
        (
            "--entity-type users --entity-name q4 --entity-type clients --entity-default",
            "config for user q4",
            "user-principal 'q4', the default client-id",
        ),
        ("--client q5 --user q5", "config for user q5", "user-principal 'q5', client-id 'q5'"),
    ],
)
def test_a_quota_is_set_described_and_deleted(shell, entity, done, owners):
    alter = f"kl-configs --alter {entity}"
    assert shell.lines(f"{alter} {RATE},consumer_byte_rate=10485760") == [
        f"Completed updating {done}."
    ]
    assert shell.lines(f"kl-configs --describe {entity}") == [
        f"Quota configs for {owners} are consumer_byte_rate=1.048576E7, producer_byte_rate=1024.0"
    ]
    shell.run(f"{alter} --delete-config consumer_byte_rate")
    [described] = shell.json(f"kl-configs --describe {entity}")
    assert described["quotas"] == {"producer_byte_rate": 1024}
    shell.run(f"{alter} --delete-config producer_byte_rate")
    assert "is not set there" in shell.refusal(f"{alter} --delete-config producer_byte_rate")


def test_a_user_is_described_with_its_quota_and_its_password(shell):
    shell.run(f"kl-configs --alter --user q6 {RATE}")
    shell.run("kl-configs --alter --user q6 --add-config SCRAM-SHA-512", input="secret\n")
    assert shell.lines("kl-configs --describe --user q6") == [
        "Quota configs for user-principal 'q6' are producer_byte_rate=1024.0",
        "SCRAM credential configs for user-principal 'q6' are SCRAM-SHA-512=iterations=4096",
    ]
    assert [each["type"] for each in shell.json("kl-configs --describe --user q6")] == [
        "quota",
        "user",
    ]
    for key in "producer_byte_rate", "SCRAM-SHA-512":
        shell.run(f"kl-configs --alter --user q6 --delete-config {key}")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--user q --add-config request_percentage=10", "not 'request_percentage'"),
        ("--client q --add-config producer_byte_rate=fast", "takes a number"),
        ("--client q --add-config SCRAM-SHA-512=[password=hush]", "named alone"),
        (f"--user q {RATE},SCRAM-SHA-512=[password=hush]", "SCRAM-SHA-256 or"),
        (f"--entity-type topics --entity-type clients {RATE}", "only as users and clients"),
        (f"--entity-type users --entity-name a --entity-default {RATE}", "Give each"),
        (f"--client q --topic t {RATE}", "do not go together"),
        (f"--user q --zookeeper localhost:1 {RATE}", "only for users' passwords"),
    ],
)
def test_refusals(shell, flags, cause):
    message = shell.refusal(f"kl-configs --alter {flags}")
    assert cause in message
    assert "hush" not in message


def test_librdkafka_is_told_that_it_is_throttled(shell, bootstrap, topic):
    shell.run(f"kl-topics --create --topic {topic}")
    shell.run(f"kl-configs --alter --client {topic} --add-config producer_byte_rate=20000")
    events, errors = [], []
    producer = Producer(
        {"bootstrap.servers": bootstrap, "client.id": topic, "throttle_cb": events.append}
    )

    def is_throttled():
        producer.produce(topic, bytes(205_000), on_delivery=lambda error, _: errors.append(error))
        assert producer.flush(60) == 0
        return events

    wait_until(is_throttled, "a reply with a throttle time")
    assert events[0].throttle_time > 0
    assert set(errors) == {None}
    shell.run(f"kl-configs --alter --client {topic} --delete-config producer_byte_rate")
