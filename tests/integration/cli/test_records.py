"""kl-records, on a cluster that stays up."""

import contextlib
import json
import os
import pty
import signal
import subprocess
import time
from pathlib import Path

import msgpack
import pytest

from kafkalite.client import TopicPartition
from kafkalite.client.blocking import Admin, Consumer, Producer
from kafkalite_cli.records.writing import Writer
from tests.support import commands
from tests.support.mixed_records import kept_parts, mixed_records
from tests.support.wait import wait_until

FOR_EVER = {"retention.ms": -1}
START = 1_738_324_800_000  # noon on 2025-01-31
LINE = '{"key":null,"value":"x"}\n'
LONG_LINE = LINE.replace("x", "x" * 100_000)  # 50 are more than an import checks first


@pytest.fixture
def admin(bootstrap):
    with Admin(bootstrap) as opened:
        yield opened


@pytest.fixture
def create(admin, topic):
    def create(suffix="", partitions=1, configs=FOR_EVER):
        admin.create_topic(topic + suffix, partitions=partitions, configs=configs)
        admin.list_offsets([TopicPartition(topic + suffix, index) for index in range(partitions)])
        return topic + suffix

    return create


@pytest.fixture
def stored(bootstrap, admin):
    """A topic's records by partition, aborted ones too, as a plain consumer polls them."""

    def stored(topic):
        count = len(admin.describe_topics(topic)[0].partitions)
        ends = admin.list_offsets([TopicPartition(topic, index) for index in range(count)])
        records = []
        with Consumer(bootstrap, offset_reset="earliest", read_committed=False) as consumer:
            consumer.assign(ends)
            while any(consumer.position(partition) < end for partition, end in ends.items()):
                records += consumer.poll(timeout=0.1)
        return sorted(map(kept_parts, records), key=lambda parts: parts[0])

    return stored


@pytest.fixture
def mixed(bootstrap, create):
    name = create(partitions=3)
    with Producer(bootstrap) as producer:
        for _, partition, _, timestamp, key, value, headers, _ in map(astuple, mixed_records(3000)):
            where = {"partition": partition, "timestamp": timestamp}
            producer.send(name, value, key=key, headers=headers, **where)
    return name


@pytest.fixture
def numbered(bootstrap, create):
    """Record N has the value N and is N seconds after noon, in one of three partitions."""
    name = create(partitions=3)
    with Producer(bootstrap, batch_size=300) as producer:
        for n in range(200):
            where = {"partition": min(n % 5, 2), "timestamp": START + 1000 * n}
            headers = [("via", b"web" if n % 50 else b"post")]
            producer.send(name, b"%d" % n, key=b"User-%d" % (n % 70), headers=headers, **where)
    return name


def astuple(record):
    return [getattr(record, field) for field in record.__struct_fields__]


def numbers(text):
    return [int(json.loads(line)["value"]) for line in text.splitlines()]


def real(bootstrap, line, **options):
    arguments = *line.split(), "--bootstrap-server", bootstrap
    return commands.run("kl-records", *arguments, check=False, **options)


def running(bootstrap, line, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    arguments = *line.split(), "--bootstrap-server", bootstrap
    return commands.running("kl-records", *arguments, **pipes | options)


@pytest.mark.parametrize("name", ["all.jsonl", "all.csv"])
def test_a_round_trip_keeps_every_byte(shell, mixed, create, stored, tmp_path, name):
    target, path = create("-b", partitions=3), tmp_path / name
    result = shell.run(f"kl-records export --topic {mixed} -o {path}")
    assert result.stderr == f"Exported 3,000 records from {mixed}.\n"
    shell.run(f"kl-records import --topic {target} {path}")
    expected = sorted(map(kept_parts, mixed_records(3000)), key=lambda parts: parts[0])
    assert stored(target) == expected
    assert os.listdir(tmp_path) == [name]


def test_a_pipe_fills_a_new_topic_with_enough_partitions(bootstrap, mixed, stored):
    exported = real(bootstrap, f"export --topic {mixed}", input=b"").stdout
    result = real(bootstrap, f"import --topic {mixed}-b --timestamps now", input=exported)
    assert result.returncode == 0, result.stderr
    assert [(p[0], *p[2:]) for p in stored(f"{mixed}-b")] == [(p[0], *p[2:]) for p in stored(mixed)]


@pytest.mark.parametrize("reading", ["export", "export --format csv", "find --json"])
def test_keys_stay_in_their_partitions_though_the_last_are_empty(
    shell, bootstrap, admin, create, stored, reading
):
    name, larger = create(partitions=5), create("-large", partitions=6)
    with Producer(bootstrap) as producer:
        producer.send(name, b"x", key=b"k", partition=1)
    exported = shell.run(f"kl-records {reading} --topic {name}").stdout
    importing = f"kl-records import --format {'csv' if 'csv' in reading else 'records'} --topic"
    shell.run(f"{importing} {name}-new", exported)
    assert len(admin.describe_topics(f"{name}-new")[0].partitions) == 5
    assert "with 5 partitions and" in shell.refusal(f"{importing} {larger}", exported)
    shell.run(f"{importing} {larger} --partitions keep", exported)
    assert stored(larger) == stored(name)


def test_a_copy_is_exact_and_makes_its_topic_like_the_source(shell, admin, mixed, stored):
    shell.run(f"kl-records copy --topic {mixed} --to-topic {mixed}-b --atomic")
    assert stored(f"{mixed}-b") == stored(mixed)
    assert admin.describe_configs("topic", f"{mixed}-b")[f"{mixed}-b"]["retention.ms"].value == "-1"
    assert "into itself" in shell.refusal(f"kl-records copy --topic {mixed} --to-topic {mixed}")


def test_other_partitions_need_a_choice(shell, bootstrap, numbered, create, stored):
    fewer = create("-b", partitions=2)
    copy = f"kl-records copy --topic {numbered} --to-topic {fewer}"
    assert "with 3 partitions and" in shell.refusal(copy)
    assert "is for partition 2" in shell.refusal(f"{copy} --partitions keep")
    exported = shell.run(f"kl-records export --topic {numbered}").stdout
    assert "--partitions by-key" in shell.refusal(f"kl-records import --topic {fewer}", exported)
    assert stored(fewer) == []
    shell.run(f"{copy} --partitions by-key")
    with Producer(bootstrap) as producer:
        usual = producer.send(fewer, b"", key=b"User-7").wait().partition
    assert [parts[0] for parts in stored(fewer) if parts[2] == b"User-7"] == [usual] * 4


@pytest.mark.parametrize(
    ("configs", "cause", "remedy"),
    [
        ({"retention.ms": 60_000}, "would delete at once", "--timestamps now"),
        (
            FOR_EVER | {"message.timestamp.type": "LogAppendTime"},
            "LogAppendTime",
            "--timestamps now",
        ),
    ],
)
def test_timestamps_that_would_not_be_kept_are_refused(
    shell, numbered, create, stored, configs, cause, remedy
):
    target = create("-b", partitions=3, configs=configs)
    exported = shell.run(f"kl-records export --topic {numbered}").stdout
    importing = f"kl-records import --topic {target}"
    for line in importing, f"kl-records copy --topic {numbered} --to-topic {target}":
        refusal = shell.refusal(line, exported)
        assert cause in refusal
        assert remedy in refusal
    assert stored(target) == []
    shell.run(f"{importing} {remedy}", exported)
    assert [parts[1] > time.time() * 1000 - 600_000 for parts in stored(target)] == [True] * 200


def test_a_record_with_no_timestamp_does_not_hide_an_old_one(shell, create):
    text = "".join(f'{{"key":"","value":"","timestamp":{at}}}\n' for at in (-1, START))
    refusal = shell.refusal(
        f"kl-records import --topic {create(configs={'retention.ms': 9})}", text
    )
    assert refusal.startswith("Error: Line 2 is from 2025-01-31")


def test_retention_can_be_ignored(shell, create):
    importing = f"kl-records import --topic {create(configs={})} --ignore-retention"
    assert (
        "Imported 1 record " in shell.run(importing, '{"key":"","value":"","timestamp":1}').stderr
    )


def test_a_table_becomes_json_records(shell, create, stored, tmp_path):
    (path := tmp_path / "people.csv").write_text("People\n\nid;at\n007;2025-01-31 12:00\n")
    name = create()
    shell.run(f"kl-records import --topic {name} {path} --key-column id --timestamp-column at")
    assert stored(name) == [(0, START, b"007", b'{"id":"007","at":"2025-01-31 12:00"}', [])]


def test_a_bad_line_is_named_with_how_much_was_written(shell, bootstrap, create, stored):
    name, text = create(), f"{LINE}\n{LINE}{{oops\n{LINE}"
    refusal = shell.refusal(f"kl-records import --topic {name}", text)  # as from a file
    assert refusal.startswith("Error: Line 4 is not a JSON object")
    assert refusal.endswith("Nothing was written.")
    assert real(bootstrap, f"import --topic {name} --atomic", input=text).returncode == 1
    assert stored(name) == []
    piped = real(bootstrap, f"import --topic {name}", input=text)
    assert (piped.returncode, piped.stderr[-24:]) == (1, "2 records were written.\n")
    assert len(stored(name)) == 2


@pytest.mark.parametrize(
    ("last", "problem"),
    [("{oops", "is not a JSON object"), ('{"key":"","value":"","timestamp":1}', "is from 1970")],
)
def test_a_large_export_is_checked_as_it_is_written(shell, create, stored, tmp_path, last, problem):
    (path := tmp_path / "all.jsonl").write_text(LONG_LINE * 50 + last)
    name = create(configs={})
    refusal = shell.refusal(f"kl-records import {path} --topic {name} --atomic")
    assert refusal.endswith("Nothing was written.")
    assert stored(name) == []
    refusal = shell.refusal(f"kl-records import {path} --topic {name}")
    assert refusal.startswith(f"Error: Line 51 {problem}")
    assert refusal.endswith("50 records were written.")
    assert len(stored(name)) == 50


def test_a_new_topic_has_room_for_the_end_of_a_large_export(shell, topic, stored, tmp_path):
    (path := tmp_path / "all.jsonl").write_text(LONG_LINE * 50 + '{"partition":7,' + LINE[1:])
    shell.run(f"kl-records import {path} --topic {topic}")
    assert (7, b"x") in [(parts[0], parts[3]) for parts in stored(topic)]


@pytest.mark.parametrize("line", [LINE, LONG_LINE], ids=["small", "large"])
def test_a_file_that_changes_after_its_check_is_no_success(
    shell, create, tmp_path, monkeypatch, line
):
    (path := tmp_path / "all.jsonl").write_text(line * 50)

    def shorten_and_write(*arguments):
        path.write_text(line)
        return Writer(*arguments)

    monkeypatch.setattr("kafkalite_cli.records.importing.Writer", shorten_and_write)
    assert "The file changed" in shell.refusal(f"kl-records import --topic {create()} {path}")


def test_a_record_that_the_broker_refuses_is_named(shell, create, stored):
    name = create(configs={"max.message.bytes": 1000})
    text = LINE + LINE.replace("x", "x" * 2000) + LINE
    refusal = shell.refusal(f"kl-records import --topic {name}", text)
    assert refusal.startswith("Error: Line 2 failed.")
    assert f" {len(stored(name))} record" in refusal
    before = shell.lines(f"kl-records export --topic {name}")
    refusal = shell.refusal(f"kl-records import --topic {name} --atomic", text)
    assert refusal.endswith("Nothing was committed.")
    assert shell.lines(f"kl-records export --topic {name}") == before


def test_ctrl_c_says_how_much_was_imported(bootstrap, create, stored):
    name = create()
    with running(bootstrap, f"import --topic {name}", stdin=subprocess.PIPE) as process:
        process.stdin.write(LINE * 3)
        process.stdin.flush()
        wait_until(lambda: len(stored(name)) == 3, "the records")
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
        assert process.stderr.read() == "Stopped. 3 records were written.\n"


@pytest.mark.parametrize(
    ("trouble", "status", "message"),
    [("pipe", 141, ""), ("ctrl-c", 130, ""), ("retention", 1, "The export is incomplete")],
)
def test_an_export_that_is_cut_short_fails(bootstrap, admin, create, trouble, status, message):
    name = create()
    with Producer(bootstrap) as producer:
        for _ in range(80):
            producer.send(name, b"x" * 100_000)
    with running(bootstrap, f"export --topic {name}") as process:
        process.stdout.readline()
        if trouble == "pipe":
            process.stdout.close()
        elif trouble == "ctrl-c":
            process.send_signal(signal.SIGINT)
        else:
            admin.delete_records(TopicPartition(name, 0), before=79)
            process.stdout.read()
        assert process.wait() == status
        assert message in (errors := process.stderr.read())
        assert "Exported" not in errors


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="it needs Linux's /dev/full")
def test_a_full_disk_fails_an_export(shell, numbered):
    refusal = shell.refusal(f"kl-records export --topic {numbered} -o /dev/full")
    assert refusal.endswith("Cannot write to /dev/full: No space left on device.")


def test_an_open_transaction_makes_a_read_incomplete(shell, bootstrap, create, tmp_path):
    name = create()
    (path := tmp_path / "old.jsonl").write_text("an earlier export")
    with Producer(bootstrap, transactional_id=name) as producer, Producer(bootstrap) as plain:
        with contextlib.suppress(InterruptedError), producer.transaction():
            producer.send(name, b"0").wait()
            raise InterruptedError
        plain.send(name, b"1").wait()
        with producer.transaction():
            producer.send(name, b"2").wait()
            plain.send(name, b"3").wait()
            refusal = shell.refusal(f"kl-records export --topic {name} -o {path} --timeout 1500")
            assert "transaction" in refusal
            assert [each.read_text() for each in tmp_path.iterdir()] == ["an earlier export"]
            found = shell.attempt(f"kl-records find --topic {name} --json")
            assert (found.exit_code, numbers(found.stdout)) == (1, [1])
            assert "An open transaction holds back" in found.stderr
            rows = shell.lines(f"kl-records tail --topic {name} --isolation-level read_uncommitted")
            states = [row.split()[3] for row in rows]
            assert states == ["STATE", "aborted", "committed", "open", "held-back"]
    assert numbers(shell.run(f"kl-records export --topic {name}").stdout) == [1, 2, 3]


def test_searches_give_each_match_once_and_in_order(shell, numbered):
    def found(line):
        return numbers(shell.run(f"kl-records {line} --topic {numbered} --json").stdout)

    assert found("find") == list(range(200))
    assert found("find --first 3 --partition 1") == [1, 6, 11]
    assert found("find --key user-6 --last 3") == [138, 139, 146]
    assert found("find --key User-6 --exact") == [6, 76, 146]
    assert found("find --header via=post --value 0") == [0, 50, 100, 150]
    assert found("find --from '2025-1-31 12:1' --until 2025-01-31T12:01:02") == [60, 61, 62]
    assert found("find --from PT1H") == []
    assert found("tail") == list(range(190, 200))
    assert found(f"tail -n 120 --until {START + 150_000}") == list(range(31, 151))


def test_a_table_shows_each_record_on_one_line(shell, bootstrap, create):
    name = create()
    with Producer(bootstrap) as producer:
        producer.send(name, msgpack.packb({"n": 1}), key=(7).to_bytes(8), timestamp=START)
        producer.send(name, "a\nb\u202e".encode(), headers=[("h", b"\x1b")], timestamp=START)
    assert shell.lines(f"kl-records find --topic {name}") == [
        "PARTITION  OFFSET  TIME                      KEY   VALUE           HEADERS",
        '0          0       2025-01-31T12:00:00.000Z  7     {"n": 1}',
        r"0          1       2025-01-31T12:00:00.000Z  null  a\u000ab\u202e  h=1b",
    ]
    (line,) = shell.lines(f"kl-records find --topic {name} --first 1 --json --value-format msgpack")
    assert json.loads(line)["value"] == '{"n": 1}'


def test_following_sees_new_partitions_and_not_a_new_topic(bootstrap, admin, numbered, create):
    with running(bootstrap, f"tail --topic {numbered} -n 1 --follow --json") as process:
        assert numbers(process.stdout.readline()) == [199]
        admin.grow_topic(numbered, partitions=4)
        with Producer(bootstrap) as producer:
            for partition in 0, 3:
                producer.send(numbered, b"%d" % partition, partition=partition).wait()
                assert numbers(process.stdout.readline()) == [partition]
        admin.delete_topic(numbered)
        assert process.wait() == 1


def test_following_says_what_a_transaction_holds_back(bootstrap, create):
    name = create()
    with (
        Producer(bootstrap, transactional_id=name) as producer,
        running(bootstrap, f"tail --topic {name} --follow --json") as process,
    ):
        with producer.transaction():
            producer.send(name, b"1").wait()
            assert f"holds back {name}-0 from offset 0" in process.stderr.readline()
        assert numbers(process.stdout.readline()) == [1]


@pytest.mark.parametrize("line", ["export", "export --format csv", "find --json"])
def test_records_cannot_command_a_terminal(bootstrap, create, line):
    name = create()
    with Producer(bootstrap) as producer:
        producer.send(name, "\x9b2J\u202e".encode())
    ours, theirs = pty.openpty()
    with running(bootstrap, f"{line} --topic {name}", stdout=theirs) as process:
        assert process.wait() == 0
        assert rb"\u009b2J\u202e" in os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)


def test_a_terminal_gets_progress(bootstrap, numbered, tmp_path):
    ours, theirs = pty.openpty()
    line = f"export --topic {numbered} -o {tmp_path}/all"
    with running(bootstrap, line, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        assert process.wait() == 0
        assert b" of 200 records" in os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("export --topic no-such-topic", "does not exist"),
        ("tail --topic {} --partition 3", "has no partition 3. Its last is 2"),
        ("find --topic {} --from yesterday", "--from: it must be a time such as"),
        ("find --topic {} --from 2 --until 1", "--from is later than --until"),
        ("find --topic {} --until 1738324800", "in 13 digits"),
        ("find --topic {} --key ''", "--key is empty"),
        ("import --topic {} --key-column id", "--key-column needs --format"),
        ("import --topic {} --encoding klingon", "such as cp1252"),
        ("import --topic {} no-such-file", "no-such-file: No such file"),
    ],
)
def test_mistakes_are_named(shell, create, line, message):
    assert message in shell.refusal(f"kl-records {line.format(create(partitions=3))}")
