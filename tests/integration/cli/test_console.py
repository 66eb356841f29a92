import os
import pty
import signal
from collections import Counter
from subprocess import PIPE

import pytest

from kafkalite.client.blocking import Producer
from tests.support.commands import running


@pytest.fixture
def single(shell, topic):
    """A topic of one partition, which keeps records in order."""
    shell.run(f"kl-topics --create --topic {topic} --partitions 1 --config max.message.bytes=5000")
    return topic


def read(shell, topic, count, flags=""):
    line = f"kl-console-consumer --topic {topic} --from-beginning --timeout-ms 20000 {flags}"
    return shell.run(f"{line} --max-messages {count}")


@pytest.mark.parametrize("flags", ["", "--sync", "--compression-codec", "--compression-codec zstd"])
def test_bytes_pass_unchanged(shell, single, flags):
    lines = ["İstanbul ığş".encode(), "สวัสดี".encode(), b"\xff\xfe\0", b"", b"last"]
    shell.run(f"kl-console-producer --topic {single} {flags}", b"\r\n".join(lines))
    result = read(shell, single, 5)
    assert result.stdout_bytes == b"\n".join(lines) + b"\n"
    assert result.stderr == "Processed a total of 5 messages\n"


def test_keys_headers_and_nulls_make_the_round_trip(shell, single, tmp_path):
    (tmp_path / "in").write_text("parse.key=true\nparse.headers=true\nnull.marker=wrong\n")
    (tmp_path / "out").write_text("print.key=true\nprint.headers=true\nnull.literal=~\n")
    shell.run(
        f"kl-console-producer --topic {single} --reader-config {tmp_path}/in "
        "--property null.marker=-",
        "a:1,b:-\tk\t-\n-\t-\tv\n",
    )
    printed = read(shell, single, 2, f"--formatter-config {tmp_path}/out").stdout
    assert printed == "a:1,b:~\tk\t~\nNO_HEADERS\t~\tv\n"


def test_records_without_keys_go_round_robin(shell, filled):
    lines = read(shell, filled, 12, "--property print.partition=true").stdout.splitlines()
    assert Counter(line.split()[0] for line in lines) == {f"Partition:{n}": 4 for n in range(3)}


def test_reading_from_an_offset_a_pattern_or_the_end(shell, single):
    shell.run(f"kl-console-producer --topic {single}", "a\nb\nc\n")
    consume = "kl-console-consumer --max-messages 1"
    assert shell.lines(f"{consume} --topic {single} --partition 0 --offset 2") == ["c"]
    assert shell.lines(f"{consume} --include {single[:-1]}[0-9a-f] --from-beginning") == ["a"]
    assert shell.lines(f"{consume} --topic {single} --timeout-ms 300") == []
    assert "no partition 1" in shell.refusal(f"{consume} --topic {single} --partition 1")


def test_a_missing_topic_is_awaited_and_not_created(shell, topic):
    consume = "kl-console-consumer --timeout-ms 1"
    for source in f"--topic {topic}", f"--topic {topic} --group {topic}", f"--include {topic}":
        result = shell.attempt(f"{consume} {source}")
        assert result.exit_code == 1
        assert "does not exist" in result.stderr.splitlines()[-1]
    assert "No topic matches" in shell.attempt(f"{consume} --include {topic}.+").stderr
    assert shell.lines(f"kl-topics --list --topic {topic}") == []
    shell.run(f"{consume} --topic {topic} --consumer-property allow.auto.create.topics=true")
    assert shell.lines(f"kl-topics --list --topic {topic}") == [topic]


@pytest.mark.parametrize("in_group", [False, True])
def test_a_timeout_does_not_cut_off_records_that_are_there(shell, filled, in_group):
    consume = f"kl-console-consumer --topic {filled} --from-beginning --timeout-ms 0"
    lines = shell.lines(consume + f" --group {filled}" * in_group)
    assert sorted(map(int, lines)) == list(range(12))


def test_an_open_transaction_that_hides_records_is_named(shell, bootstrap, single):
    with Producer(bootstrap, transactional_id=single) as producer, producer.transaction():
        producer.send(single, b"open").wait()
        result = shell.run(f"kl-console-consumer --topic {single} --from-beginning --timeout-ms 0")
    assert result.stdout == ""
    assert f"An open transaction holds back {single}-0 from offset 0 on." in result.stderr


@pytest.mark.parametrize(
    "text",
    [
        b"\xef\xbb\xbfa\t1\n\xef\xbb\xbfb\t2",
        b"a\t1\n\xef\xbb\xbfb\t2\n\n",
        b"\xef\xbb\xbf\r\na\t1\r\n \r\n\xef\xbb\xbfb\t2\r\n\r\n",
    ],
)
def test_a_byte_order_mark_and_blank_lines_are_no_part_of_keyed_records(shell, single, text):
    shell.run(f"kl-console-producer --topic {single} --property parse.key=true", text)
    line = f"kl-console-consumer --topic {single} --from-beginning --timeout-ms 0"
    printed = shell.run(f"{line} --property print.key=true").stdout_bytes
    assert printed == b"a\t1\n\xef\xbb\xbfb\t2\n"


def test_utf16_is_refused(shell, single):
    assert "UTF-16" in shell.refusal(
        f"kl-console-producer --topic {single}", "a\n".encode("utf-16")
    )
    assert shell.lines(f"kl-get-offsets --topic {single}") == [f"{single}:0:0"]


def test_settings_that_kafkas_tools_take_are_taken(shell, single, tmp_path):
    (tmp_path / "client").write_text(
        "client.id=\ngroup.id=\npartitioner.class=\nmax.block.ms=9223372036854775807\n"
        "delivery.timeout.ms=2147483647\nfetch.max.bytes=0\nauto.commit.interval.ms=0\n"
        "max.poll.interval.ms=2147483647\nisolation.level=read_uncommitted\n"
        "auto.offset.reset=Earliest\nssl.truststore.location=/gone.jks\n"
        "partition.assignment.strategy=org.apache.kafka.clients.consumer.StickyAssignor\n"
    )
    both = f"--topic {single} --command-config {tmp_path}/client"
    shell.run(f"kl-console-producer {both}", "a\n")
    flags = f"--from-beginning --max-messages 1 --group {single} --isolation-level read_committed"
    assert shell.lines(f"kl-console-consumer {both} {flags}") == ["a"]


def test_a_bad_line_stops_the_producer_after_those_before_it(shell, single):
    produce = f"kl-console-producer --topic {single} --property parse.key=true"
    assert "Line 3 has no key.separator" in shell.refusal(produce, "k\tv\n\nbad\nk\tw\n")
    assert shell.lines(f"kl-get-offsets --topic {single}") == [f"{single}:0:1"]


@pytest.mark.parametrize("flags", ["--batch-size 0", "--sync"])
def test_a_failed_send_fails_the_command(shell, single, flags):
    message = shell.refusal(f"kl-console-producer --topic {single} {flags}", "a\n" + "x" * 6000)
    assert "Line 2 failed" in message
    assert "max.message.bytes" in message


def test_an_unreadable_record_stops_the_consumer_unless_skipped(shell, single):
    shell.run(f"kl-console-producer --topic {single}", b"\0\1\nbad\n\0\2\n")
    line = f"kl-console-consumer --topic {single} --from-beginning --max-messages 3"
    line += " --value-deserializer ShortDeserializer"
    stopped = shell.attempt(line)
    assert (stopped.exit_code, stopped.stdout) == (1, "1\n")
    assert f"offset 1 of {single}-0" in stopped.stderr
    assert shell.lines(f"{line} --skip-message-on-error") == ["1", "2"]


def test_typed_lines_show_at_once_and_ctrl_c_is_quiet(bootstrap, single):
    target = "--bootstrap-server", bootstrap, "--topic", single
    keyboard, terminal = pty.openpty()
    with (
        running("kl-console-producer", *target, stdin=terminal, stdout=terminal, stderr=PIPE) as p,
        running("kl-console-consumer", *target, "--from-beginning", stdout=PIPE, stderr=PIPE) as c,
    ):
        assert os.read(keyboard, 1) == b">"
        for line in (b"one\n", b"two\n"):
            os.write(keyboard, line)
            assert c.stdout.readline() == line
        p.send_signal(signal.SIGINT)
        c.send_signal(signal.SIGINT)
        assert (p.wait(), p.stderr.read()) == (130, b"")
        assert (c.wait(), c.stderr.read()) == (130, b"Processed a total of 2 messages\n")
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.parametrize(("ending", "status"), [("closed pipe", 141), ("SIGTERM", 143)])
def test_the_consumer_ends_while_its_reader_is_behind(shell, topic, ending, status):
    shell.run(f"kl-console-producer --topic {topic}", ("x" * 999 + "\n") * 500)
    args = "--bootstrap-server", shell.bootstrap, "--topic", topic, "--from-beginning"
    with running("kl-console-consumer", *args, stdout=PIPE, stderr=PIPE) as consumer:
        consumer.stdout.readline()
        if ending == "SIGTERM":
            consumer.terminate()
        else:
            consumer.stdout.close()
        assert consumer.wait() == status
        assert b"Error" not in consumer.stderr.read()


def test_lines_that_end_in_cr_are_records_of_their_own(shell, single):
    shell.run(f"kl-console-producer --topic {single}", b"a\rb\rc\r")
    assert read(shell, single, 3, "--property line.separator=;").stdout == "a;b;c;"


def test_msgpack_values_are_printed_until_one_is_not_msgpack(shell, single):
    shell.run(f"kl-console-producer --topic {single}", b"\x81\xa1a\x01\ntext\n")
    line = f"kl-console-consumer --topic {single} --from-beginning --max-messages 2"
    result = shell.attempt(f"{line} --value-deserializer MsgpackDeserializer")
    assert (result.exit_code, result.stdout) == (1, '{"a": 1}\n')
    assert f"offset 1 of {single}-0: it is not valid MessagePack: more bytes" in result.stderr
