from datetime import datetime

import pytest

from kafkalite_cli.consumer_perf_test import date_format
from kafkalite_cli.consumer_perf_test.consuming import Report, Totals
from kafkalite_cli.producer_perf_test import payloads
from kafkalite_cli.producer_perf_test.producing import MB, Stats
from tests.support.in_process import Shell

BARE = "kl-producer-perf-test --bootstrap-server unused:1 --topic t --num-records 1"
PRODUCE = f"{BARE} --throughput -1 --record-size 1"
TRANSACT = f"{PRODUCE} --transaction-duration-ms 1"
CONSUME = "kl-consumer-perf-test --bootstrap-server unused:1 --topic t --messages 1"


def test_the_producers_lines():
    stats = Stats(start=8.0)
    stats.add([10 - ms / 1000 for ms in range(1000)], 3 * MB, now=10.0)
    assert stats.total_line(now=10.0) == (
        "1000 records sent, 500.000000 records/sec (1.50 MB/sec), 499.50 ms avg latency, "
        "999.00 ms max latency, 500 ms 50th, 950 ms 95th, 990 ms 99th, 999 ms 99.9th."
    )
    assert stats.window_line(now=12.0) == (
        "1000 records sent, 250.0 records/sec (0.75 MB/sec), 499.5 ms avg latency, "
        "999.0 ms max latency."
    )


def test_the_consumers_rows():
    start, joined, end = Totals(0.0), Totals(4.0, 100, 2 * MB, 3.0), Totals(6.0, 500, 3 * MB, 3.0)
    total, detailed = (Report(date_format("ss"), interval, True) for interval in (None, 2))
    assert total.row(start, end) == (
        "00, 06, 3.0000, 0.5000, 500, 83.3333, 3000, 3000, 1.0000, 166.6667"
    )
    assert detailed.row(joined, end) == (
        "06, 0, 3.0000, 0.5000, 500, 200.0000, 0, 2000, 0.5000, 200.0000"
    )
    assert total.row(start, start).endswith("0, 0, 0.0000, 0.0000")


@pytest.mark.parametrize(
    ("pattern", "shown"),
    [
        ("yyyy-MM-dd HH:mm:ss:SSS", "2025-01-02 03:04:05:060"),
        ("yy/M/d'T'H''m 'o''clock'", "25/1/2T3'4 o'clock"),
    ],
)
def test_date_patterns(pattern, shown):
    assert date_format(pattern)(datetime(2025, 1, 2, 3, 4, 5, 60_000)) == shown


def test_payload_files(tmp_path):
    (tmp_path / "file").write_bytes(b"a;b\n\n\xff\n\n")
    assert payloads.read_choices(tmp_path / "file", None) == [b"a;b", b"", b"\xff"]
    assert payloads.read_choices(tmp_path / "file", r"(;|\n)+") == [b"a", b"b", b"\xff"]
    (tmp_path / "file").write_bytes(b"\xef\xbb\xbfa\r\nb\r\n\r\n")
    assert payloads.read_choices(tmp_path / "file", None) == [b"a", b"b"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{BARE} --throughput -1", "Give one of --record-size, --payload-file or"),
        (f"{BARE} --throughput 0 --record-size 1", "or -1 for no limit"),
        (f"{BARE} --throughput nan --record-size 1", "or -1 for no limit"),
        (f"{BARE} --throughput 1 --payload-file /dev/null", "holds no payloads"),
        (f"{BARE} --throughput 1 --payload-file f --payload-delimiter (", "regular expression"),
        (f"{BARE} --throughput 1 --record-size 2000000000", "a whole number from 0 to"),
        (f"{PRODUCE} acks=1", "Put --producer-props first"),
        (f"{PRODUCE} --producer-props acks=1 linger.ms", "takes KEY=VALUE, not 'linger.ms'"),
        (f"{PRODUCE} --producer-props transactional.id=a", "needs --transaction-duration-ms"),
        (f"{PRODUCE} --transactional-id a", "--transaction-duration-ms above 0"),
        (f"{TRANSACT} --producer-props acks=1", "acks must be all for transactions"),
        (f"{TRANSACT} --producer-props enable.idempotence=false", "must be true for transactions"),
        (f"{CONSUME} --threads 2", "Run several tests"),
        (f"{CONSUME} --reporting-interval 5", "needs --show-detailed-stats"),
        (f"{CONSUME} --date-format EEE", "must be made of yyyy"),
        (f"{CONSUME} --fetch-size -1", "--fetch-size: fetch.max.bytes must be"),
    ],
)
def test_refusals(line, message):
    assert message in Shell().refusal(line)
