"""Rates and times differ from run to run, so only their numbers of decimals are compared."""

import re

from tests.support.kafka_tools.comparison import replacing

PRODUCE = (
    "kl-producer-perf-test --topic TWIN --throughput -1 --producer-props bootstrap.servers=ADDRESS"
)
CONSUME = "kl-consumer-perf-test --topic TWIN --messages 300"

no_windows = replacing(r".* ms max latency\.\n", "")  # A slow machine takes over five seconds.


def shapes(text):
    return re.sub(r"\d+(\.\d+)?", lambda found: "N" + re.sub(r"\d", "d", found[1] or ""), text)


def values(twins, count):
    read = f"kl-console-consumer --topic TWIN --from-beginning --max-messages {count}"
    assert twins.same("kl-get-offsets --topic TWIN").endswith(f":{count}\n")
    return [printed.splitlines() for printed in twins.prepare(read)]


def test_records_are_written_and_read(twins):
    line = f"{PRODUCE} acks=all compression.type=lz4 --num-records 300 --record-size 1000"
    assert "300 records sent" in twins.same(line, no_windows, shapes)
    for side in values(twins, 300):
        assert len(set(side)) == 300
        assert all(re.fullmatch("[A-Z]{1000}", value) for value in side)

    kafkas, ours = twins.both(f"{CONSUME} --group TWIN")
    assert ours._replace(stdout=shapes(ours.stdout)) == (0, shapes(kafkas.stdout), kafkas.stderr)
    for outcome in (kafkas, ours):
        assert outcome.stdout.splitlines()[1].split(", ")[2:5:2] == ["0.2861", "300"]
    twins.same("kl-consumer-groups --describe --group TWIN", str.split)

    twins.same(f"""{CONSUME} --hide-header --date-format "yy.M.d'T'H''m" """, shapes)
    detailed = f"{CONSUME} --show-detailed-stats --reporting-interval 1"
    twins.same(detailed, shapes, lambda text: text.splitlines()[:2])


def test_payloads(twins, tmp_path):
    twins.same(f"{PRODUCE} --num-records 12 --payload-monotonic", no_windows, shapes)
    (tmp_path / "file").write_text("a;b;;c;;")
    from_file = f"--payload-file {tmp_path}/file --payload-delimiter ';+'"
    printed = twins.same(f"{PRODUCE} --num-records 60 {from_file}", no_windows, shapes)
    assert "read: 3\n" in printed
    for side in values(twins, 72):
        assert (side[:12], set(side[12:])) == ([*map(str, range(12))], set("abc"))


def test_transactions(twins):
    flags = "--transactional-id TWIN --transaction-duration-ms 60000"
    twins.same(f"{PRODUCE} --num-records 5 --payload-monotonic {flags}", no_windows, shapes)
    twins.soon_same("kl-get-offsets --topic TWIN", ":6\n")  # with the marker
    read = "kl-console-consumer --topic TWIN --from-beginning --isolation-level read_committed"
    assert twins.prepare(f"{read} --max-messages 5") == ["0\n1\n2\n3\n4\n"] * 2


def test_too_few_records(twins):
    kafkas, ours = twins.both(f"{CONSUME} --timeout 300")
    warning, row = kafkas.stdout.splitlines()[1:]
    assert (kafkas.status, ours.status) == (0, 1)
    assert "timeout" in warning
    assert "--timeout" in ours.stderr
    assert ours.stdout.splitlines()[1].split(", ")[2:6] == row.split(", ")[2:6]
