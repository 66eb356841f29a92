import pytest

from kafkalite.broker.transactions import records
from kafkalite.broker.transactions.transaction import ProducerIdAndEpoch, State, Transaction
from kafkalite.protocol.batch import read_header
from kafkalite.protocol.compression import Compression
from kafkalite.protocol.records import Record, build_batch
from tests.support.in_process import Shell

shell = Shell()
DATA = build_batch(
    [Record(5, 1000, b"k", b"v\xff", [("a", b""), ("b", None)]), Record(7, 1002, None, None)],
    Compression.GZIP,
    producer_id=9,
    producer_epoch=1,
    base_sequence=20,
    leader_epoch=3,
)
MARKER = build_batch(
    [Record(8, 1003, b"\0\0\0\1", b"\0\0\0\0\0\4")], is_transactional=True, is_control=True
)


@pytest.fixture
def segment(tmp_path):
    path = tmp_path / f"{5:020}.log"
    path.write_bytes(DATA + MARKER)
    return path


def test_batches_and_records_are_printed_as_kafka_prints_them(segment):
    result = shell.run(f"kl-dump-log --files {segment} --print-data-log")
    lines = result.stdout_bytes.decode("latin-1").splitlines()
    assert lines[:5] == [
        f"Dumping {segment}",
        "Log starting offset: 5",
        "baseOffset: 5 lastOffset: 7 count: 2 baseSequence: 20 lastSequence: 22 producerId: 9 "
        "producerEpoch: 1 partitionLeaderEpoch: 3 isTransactional: false isControl: false "
        f"deleteHorizonMs: OptionalLong.empty position: 0 CreateTime: 1002 size: {len(DATA)} "
        f"magic: 2 compresscodec: gzip crc: {read_header(DATA).crc} isvalid: true",
        "| offset: 5 CreateTime: 1000 keySize: 1 valueSize: 2 sequence: 20 headerKeys: [a,b] "
        "key: k payload: v\xff",
        "| offset: 7 CreateTime: 1002 keySize: -1 valueSize: -1 sequence: 22 headerKeys: []",
    ]
    assert f"isControl: true deleteHorizonMs: OptionalLong.empty position: {len(DATA)} " in lines[5]
    assert lines[6].endswith("sequence: -1 headerKeys: [] endTxnMarker: COMMIT coordinatorEpoch: 4")


def test_the_transaction_log_is_decoded_as_kafka_decodes_it(segment):
    ongoing = Transaction(
        ProducerIdAndEpoch(7, 2), 60_000, 1234, State.ONGOING, (("a", 0), ("b", 1)), 1000
    )
    stored = [records.encode("pay", ongoing), records.encode("pay", None), (b"\0\7", None)]
    segment.write_bytes(build_batch([Record(n, 0, *each) for n, each in enumerate(stored)]))
    flags = "--transaction-log-decoder --skip-record-metadata"
    *decoded, unknown = shell.lines(f"kl-dump-log --files {segment} {flags}")[3:]
    assert decoded == [
        "| key: transaction_metadata::transactionalId=pay payload: producerId:7,producerEpoch:2,"
        "state=Ongoing,partitions=[a-0,b-1],txnLastUpdateTimestamp=1234,txnTimeoutMs=60000",
        "| key: transaction_metadata::transactionalId=pay payload: <DELETE>",
    ]
    assert "Error at offset 2, skipping" in unknown


@pytest.mark.parametrize(
    ("flags", "count"),
    [("", 4), ("--deep-iteration", 7), (f"--max-bytes {len(DATA) + 70}", 3)],
)
def test_flags_choose_how_much_is_printed(segment, flags, count):
    lines = shell.lines(f"kl-dump-log --files {segment} {flags}")
    assert len(lines) == count
    assert not any("payload" in line for line in lines)


def test_files_may_be_listed_globbed_or_named_by_their_directory(segment):
    once = shell.lines(f"kl-dump-log --files {segment}")
    assert shell.lines(f"kl-dump-log --files {segment},{segment.parent} {segment}") == once * 3


@pytest.mark.parametrize(
    ("content", "sign"),
    [
        (DATA + MARKER[:-1], f"Found {len(MARKER) - 1} invalid bytes at the end"),
        (DATA + bytes(100), "Found 100 invalid bytes at the end"),
        (DATA[:-9] + b"\xff" * 9 + MARKER, "isvalid: false"),
    ],
    ids=["torn", "zeros", "flipped"],
)
def test_damage_is_shown_and_fails_the_command(segment, content, sign):
    segment.write_bytes(content)
    result = shell.attempt(f"kl-dump-log --files {segment} --deep-iteration")
    assert (result.exit_code, result.stderr) == (1, f"Error: Found damage in {segment}.\n")
    assert sign in result.stdout


def test_what_is_not_a_segment_is_explained(tmp_path):
    assert "holds no segments" in shell.refusal(f"kl-dump-log --files {tmp_path}")
    (tmp_path / "0.idx").touch()
    assert "ends in .log" in shell.refusal(f"kl-dump-log --files {tmp_path}/0.idx")
    assert "No such file" in shell.refusal(f"kl-dump-log --files {tmp_path}/0.log")
    assert "No such file" in shell.refusal(f"kl-dump-log --files {tmp_path}/orders-1")
