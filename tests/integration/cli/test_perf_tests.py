import contextlib
import os
import pty
import re
import signal
from subprocess import PIPE

import pytest

from kafkalite_cli.producer_perf_test import producing
from tests.support.commands import running

TOTAL = (
    r"(\d+) records sent, [\d.]+ records/sec \([\d.]+ MB/sec\), [\d.]+ ms avg latency, "
    r"[\d.]+ ms max latency, \d+ ms 50th, \d+ ms 95th, \d+ ms 99th, \d+ ms 99\.9th\."
)


@pytest.fixture
def produce(shell, topic):
    shell.run(f"kl-topics --create --topic {topic} --partitions 2")
    return f"kl-producer-perf-test --topic {topic}"


def records_in(shell, topic):
    return sum(entry["offset"] for entry in shell.json(f"kl-get-offsets --topic {topic}"))


def test_what_is_counted_was_written_and_is_read_back(shell, topic, produce):
    flags = "--num-records 3000 --record-size 512 --throughput -1"
    printed = shell.lines(f"{produce} {flags} --producer-props linger.ms=1 compression.type=lz4")
    assert re.fullmatch(TOTAL, printed[-1])[1] == "3000"
    assert records_in(shell, topic) == 3000

    consume = f"kl-consumer-perf-test --topic {topic} --group {topic}"
    header, cells = (line.split(", ") for line in shell.lines(f"{consume} --messages 2048"))
    row = dict(zip(header, cells, strict=True))
    assert (row["data.consumed.in.MB"], row["data.consumed.in.nMsg"]) == ("1.0000", "2048")

    # The group goes on after exactly what was counted.
    detailed = "--show-detailed-stats --reporting-interval 1 --hide-header"
    assert shell.lines(f"{consume} --messages 952 {detailed}")[-1].split(", ")[4] == "952"
    assert "Read 0 of 1 records" in shell.refusal(f"{consume} --messages 1 --timeout 200")


def test_the_throughput_is_a_limit(shell, produce, monkeypatch):
    monkeypatch.setattr(producing, "_REPORTING_INTERVAL", 0.1)
    *windows, total = shell.lines(
        f"{produce} --num-records 31 --payload-monotonic --throughput 100"
    )
    assert float(total.split()[3]) <= 31 / 0.3
    assert 0 < sum(int(line.split()[0]) for line in windows) <= 31


def test_transactions_are_committed_as_they_age(shell, topic, produce):
    flags = f"--transactional-id {topic} --transaction-duration-ms 10"
    shell.run(f"{produce} --num-records 4 --payload-monotonic --throughput 20 {flags}")
    read = f"kl-console-consumer --topic {topic} --from-beginning --isolation-level read_committed"
    assert sorted(shell.lines(f"{read} --max-messages 4")) == list("0123")
    assert records_in(shell, topic) > 4  # with markers


def test_a_failure_prints_no_figures(shell, topic, produce):
    result = shell.attempt(f"{produce} --num-records 3 --record-size 2000000 --throughput -1")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "max.message.bytes" in result.stderr
    missing = f"kl-consumer-perf-test --topic {topic}-not --messages 1"
    assert "does not exist" in shell.refusal(missing)


def test_a_terminal_shows_progress_and_ctrl_c_gives_the_total_so_far(shell, produce):
    flags = "--num-records 100000 --record-size 1 --throughput 100"
    arguments = f"{produce} {flags} --bootstrap-server {shell.bootstrap}".split()
    screen, terminal = pty.openpty()
    options = {"stdout": PIPE, "stderr": terminal, "env": {**os.environ, "TERM": "xterm"}}
    with (
        contextlib.closing(os.fdopen(screen, "rb", 0)) as shown,
        running(*arguments, **options) as test,
    ):
        os.close(terminal)
        seen = b""
        while not re.search(rb"[1-9]\d* of 100,000 records", seen):
            seen += shown.read(4096)
        test.send_signal(signal.SIGINT)
        with contextlib.suppress(OSError):
            shown.readall()
        assert re.fullmatch(TOTAL, test.stdout.read().decode().splitlines()[-1])
        assert test.wait() == 130
