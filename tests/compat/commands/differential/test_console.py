"""Each producer writes its twin topic. Both consumers then read what either wrote."""

import struct
import uuid

import pytest

from kafkalite.client.blocking import Producer
from tests.support.kafka_tools.comparison import replacing

# Kafka's consumer waits out its last fetch as it closes.
CONSUME = "kl-console-consumer --consumer-property fetch.max.wait.ms=10"
FROM_START = "--partition 0 --offset earliest"
SERIALIZATION = "org.apache.kafka.common.serialization"

no_deprecation = replacing(r"\AWARNING: \S+ is deprecated .*\n", "")


def properties(*pairs):
    return " ".join(f"--property '{pair}'" for pair in pairs)


def consume(tools, flags, *allowances):
    kafkas = tools.kafkas(f"{CONSUME} {flags}")
    ours = tools.ours(f"kl-console-consumer {flags}")
    for allowance in allowances:
        kafkas, ours = (each._replace(stdout=allowance(each.stdout)) for each in (kafkas, ours))
    assert ours == kafkas._replace(stderr=no_deprecation(kafkas.stderr))
    assert ours.status == 0
    return ours.stdout


def written(tools):
    """Everything in the twins, which must hold the same."""
    ends = tools.same("kl-get-offsets --topic TWIN")
    shown = properties("print.key=true", "print.headers=true", "null.literal=<null>")
    count = ends.split(":")[-1].strip()
    return consume(tools, f"--topic TWIN {FROM_START} --max-messages {count} {shown}")


def test_lines_are_parsed_alike(twins):
    keys, headers = "parse.key=true", "parse.headers=true"
    separators = "headers.delimiter=||", "headers.separator=;", "headers.key.separator=->"
    cases = [
        ("", "a\n\n b \r\nž✓\nno newline"),
        ("--sync --compression-codec", "k\tv\n"),
        ("--compression-codec zstd --request-required-acks all --timeout 1", "z\n"),
        (properties(keys), "k\tv\tw\n\t\n"),
        (properties(keys, "key.separator=::"), "k:::v\n"),
        (properties(headers), "h:v,h:w:x,\tv\n"),
        (properties(keys, headers, *separators), "a->1;b->||k\tv\n"),
        (properties(keys, headers, "null.marker=N"), "h:N\tN\tN\nN\tNN\tN \n"),
        (properties(keys, headers, "ignore.error=true"), "h:v,g\tk\tv\nh:v\tv\nv\n:\t\t\n"),
    ]
    for flags, lines in cases:
        twins.same(f"kl-console-producer --topic TWIN {flags}", input=lines.encode())
    assert len(written(twins).splitlines()) == 18


def test_keys_choose_the_same_partitions(tools):
    tools.prepare("kl-topics --create --topic TWIN --partitions 7")
    lines = "".join(f"{'k' * (n % 5)}{n}\tv\n" for n in range(200)).encode()
    tools.same("kl-console-producer --topic TWIN --property parse.key=true", input=lines)
    ends = tools.same("kl-get-offsets --topic TWIN")
    assert sum(int(line.split(":")[2]) for line in ends.splitlines()) == 200


def test_the_producer_stops_at_a_bad_line(twins):
    produce = "kl-console-producer --topic TWIN"
    keyed = f"{produce} --property parse.key=true"
    twins.fail(keyed, "line number 2", "Line 2", input=b"k\tv\nno key\nk\tw\n")
    with_headers = f"{produce} {properties('parse.headers=true', 'null.marker=N')}"
    for line in (b"no delimiter\n", b"no separator\tv\n"):
        twins.fail(with_headers, "line number 1", "Line 1", input=line)
    twins.fail(with_headers, "null", input=b"N:v\tv\n")
    assert written(twins) == "NO_HEADERS\tk\tv\n"


def test_a_producer_that_cannot_write(twins):
    produce = "kl-console-producer --topic TWIN"
    twins.fail(f"{produce} --compression-codec nope", "compression.type")
    unsafe = "--producer-property acks=1 --producer-property enable.idempotence=true"
    twins.fail(f"{produce} {unsafe}", "acks")
    huge = b"x" * 2_000_000
    twins.fail(f"{produce} --sync", "RecordTooLarge", "Line 1 failed", input=huge)
    twins.fail(produce, "RecordTooLarge", "Line 1 failed", input=huge, kafkas_status=0)
    twins.fail("kl-console-producer --topic a/b", "a/b", input=b"a\n", kafkas_status=0)


def test_records_are_printed_alike(tools):
    tools.prepare("kl-topics --create --topic NAME --partitions 1")
    with Producer(tools.bootstrap) as producer:
        producer.send(tools.name, b"\xff\x00", key=b"k", headers=[("h", b"1"), ("h", None)])
        producer.send(tools.name, None, timestamp=5)
        producer.send(tools.name, b"", key=b"")
    fields = ("timestamp", "partition", "offset", "headers", "key")
    everything = [f"print.{field}=true" for field in fields]
    for flags in (
        "",
        properties(*everything),
        properties(*everything, "key.separator= | ", "line.separator=;", "headers.separator=&"),
        properties("print.key=true", "print.value=false", "null.literal=-"),
        properties("print.value=false"),
        "--formatter org.apache.kafka.tools.consumer.NoOpMessageFormatter",
        "--isolation-level read_committed",
    ):
        consume(tools, f"--topic NAME {FROM_START} --max-messages 3 {flags}")
    assert consume(tools, "--topic NAME --partition 0 --offset 1 --max-messages 1") == "null\n"
    consume(tools, "--include NAME.* --from-beginning --max-messages 3")

    kafkas, ours = tools.both("kl-console-consumer --topic NAME --partition 0 --timeout-ms 100")
    assert ours == (0, "", "Processed a total of 0 messages\n")
    assert (kafkas.status, kafkas.stdout, kafkas.stderr.endswith(ours.stderr)) == (0, "", True)


FLOATS = (0.0, -0.0, 1.5, 0.1, 100.0, 1e7, 1.25e-5, 123456.7, float("inf"), float("nan"))
VALUES = {
    "Short": [struct.pack(">h", n) for n in (0, -2)],
    "Integer": [struct.pack(">i", n) for n in (7, -(2**31))],
    "Long": [struct.pack(">q", n) for n in (7, 2**63 - 1)],
    "Float": [struct.pack(">f", n) for n in FLOATS],
    "Double": [struct.pack(">d", n) for n in FLOATS],
    "String": ["ž".encode()],
    "Bytes": [b"a \\~\x7f\x00\xff"],
    "UUID": [str(uuid.UUID(int=0xABC)).encode()],
}


def test_deserializers(tools):
    tools.prepare(f"kl-topics --create --topic NAME --partitions {len(VALUES)}")
    with Producer(tools.bootstrap) as producer:
        for partition, values in enumerate(VALUES.values()):
            for value in values:
                producer.send(tools.name, value, key=value, partition=partition)
    for partition, (kind, values) in enumerate(VALUES.items()):
        name = f"{SERIALIZATION}.{kind}Deserializer"
        consume(
            tools,
            f"--topic NAME --partition {partition} --offset 0 --max-messages {len(values)} "
            f"--value-deserializer {name} --key-deserializer {name} --property print.key=true",
        )

    wrong = f"kl-console-consumer --topic NAME {FROM_START} --max-messages 2"
    wrong += f" --value-deserializer {SERIALIZATION}.LongDeserializer"
    tools.fail(wrong, "LongDeserializer")
    tools.same(f"{wrong} --skip-message-on-error", stderr=False)


def test_a_group_resumes_where_the_other_tool_stopped(tools):
    tools.prepare("kl-topics --create --topic NAME --partitions 1")
    tools.prepare("kl-console-producer --topic NAME", b"1\n2\n3\n4\n5\n6\n7\n")
    line = "kl-console-consumer --topic NAME --group NAME --from-beginning --max-messages 2"
    printed = [tool(line).stdout for tool in (tools.kafkas, tools.ours, tools.kafkas)]
    assert printed == ["1\n2\n", "3\n4\n", "5\n6\n"]


@pytest.mark.parametrize(
    "formatter",
    [
        "org.apache.kafka.tools.consumer.OffsetsMessageFormatter",
        "kafka.coordinator.group.GroupMetadataManager$OffsetsMessageFormatter",
    ],
    ids=["json", "text"],
)
def test_commits_are_printed_alike(filled, formatter):
    def ends():
        [printed] = filled.prepare("kl-get-offsets --topic __consumer_offsets")
        return [int(line.split(":")[2]) for line in printed.splitlines()]

    reset = "kl-consumer-groups --reset-offsets --topic NAME --to-latest --execute --group"
    filled.prepare(f"{reset} NAME-first")  # There may be no offsets topic yet.
    starts = ends()
    filled.prepare(f"{reset} NAME")
    filled.prepare("kl-consumer-groups --delete-offsets --group NAME --topic NAME:0")
    printed = "".join(
        consume(
            filled,
            f"--topic __consumer_offsets --partition {partition} --offset {start} "
            f"--max-messages {end - start} --formatter '{formatter}'",
            replacing(r'\}\n(?=\{"key"|\Z)', "}"),
        )
        for partition, (start, end) in enumerate(zip(starts, ends(), strict=True))
        if end > start
    )
    assert printed.count(filled.name) >= 6  # as the group and the topic of each commit
