import random

import pytest
from kafka.record.default_records import DefaultRecordBatch
from kafka.record.legacy_records import LegacyRecordBatchBuilder

from kafkalite.protocol.batch import HEADER, HEADER_SIZE, is_intact, read_header, update_crc
from kafkalite.protocol.compression import Compression, compress
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.records import MAX_EXPANDED_SIZE, Record, build_batch, read_records
from kafkalite.protocol.validation import MAX_HEADERS, MAX_RECORDS, validate_batch
from kafkalite.protocol.varint import encode_signed

RECORDS = [
    Record(0, 1000, b"key", b"value"),
    Record(1, 1700, None, b"v" * 70, (("name", b"x"), ("null", None))),
    Record(2, 900, b"k" * 64, None),
]
GOOD = bytes(build_batch(RECORDS))


def forge(payload=GOOD[HEADER_SIZE:], **changes):
    """A batch with whatever contents, but the right length and CRC."""
    header = read_header(GOOD)._replace(length=HEADER_SIZE - 12 + len(payload), **changes)
    batch = bytearray(HEADER.pack(*header) + payload)
    update_crc(batch)
    return batch


def one_record(*fields, length_error=0, **changes):
    body = b"\0" + b"".join(encode_signed(f) if isinstance(f, int) else f for f in fields)
    payload = encode_signed(len(body) + length_error) + body
    return forge(payload, record_count=1, last_offset_delta=0, **changes)


def refusal(batch, **options):
    with pytest.raises(ApiError) as caught:
        validate_batch(memoryview(bytearray(batch)), **options)
    return caught.value.code


def test_a_good_batch_is_left_as_it_is():
    batch = forge()
    assert validate_batch(memoryview(batch)) == read_header(GOOD)
    assert batch == GOOD
    assert validate_batch(memoryview(one_record(0, 0, -1, 1, b"v", 1, 1, b"h", -1)))


INVALID = {
    "no bytes": b"",
    "cut off": GOOD[:-1],
    "cut off in the header": GOOD[:40],
    "two batches": GOOD + GOOD,
    "base offset not 0": forge(base_offset=5),
    "no records": forge(b"", record_count=0, last_offset_delta=-1),
    "count unlike the offsets": forge(last_offset_delta=3),
    "fewer records than counted": forge(record_count=2**31 - 1, last_offset_delta=2**31 - 2),
    "more records than counted": forge(record_count=2, last_offset_delta=1),
    "control batch": forge(attributes=0x20),
    "producer id without a sequence": forge(producer_id=0, producer_epoch=0),
    "not really gzip": forge(attributes=1),
    "record longer than its fields": one_record(0, 0, -1, -1, 0, b"x"),
    "record shorter than its fields": one_record(0, 0, -1, -1, 0, length_error=-1),
    "negative record length": one_record(0, 0, -1, -1, 0, length_error=-13),
    "top attribute bit": forge(
        GOOD[HEADER_SIZE : HEADER_SIZE + 1] + b"\x80" + GOOD[HEADER_SIZE + 2 :]
    ),
    "wrong offset delta": one_record(0, 1, -1, -1, 0),
    "key length below -1": one_record(0, 0, -2, b"k", -1, 0),
    "key past the end": one_record(0, 0, 2**31 - 1, -1, 0),
    "value length below -1": one_record(0, 0, -1, -101, bytes(100), 0),
    "value past the end": one_record(0, 0, -1, 5, b"v", 0),
    "negative header count": one_record(0, 0, -1, -1, -1),
    "missing headers": one_record(0, 0, -1, -1, 2**31 - 1),
    "null header key": one_record(0, 0, -1, -1, 1, -1, -1),
    "header value past the end": one_record(0, 0, -1, -1, 1, 1, b"h", 9),
    "endless varint": one_record(b"\x80" * 10 + b"\0", 0, -1, -1, 0),
}


@pytest.mark.parametrize("fault", INVALID)
def test_invalid_records(fault):
    assert refusal(INVALID[fault]) == ErrorCode.INVALID_RECORD


@pytest.mark.parametrize(
    "batch",
    [GOOD[:-1] + b"\7", forge(magic=3), GOOD[:8] + bytes(4) + GOOD[12:]],
    ids=["crc", "magic", "length"],
)
def test_corrupt_batches(batch):
    assert refusal(batch) == ErrorCode.CORRUPT_MESSAGE


@pytest.mark.parametrize("magic", [0, 1])
def test_old_formats_are_unsupported(magic):
    builder = LegacyRecordBatchBuilder(magic, 0, 1000)
    builder.append(0, 1000, None, b"v")
    assert refusal(builder.build()) == ErrorCode.UNSUPPORTED_FOR_MESSAGE_FORMAT


def test_an_unknown_codec_is_unsupported():
    assert refusal(forge(attributes=5)) == ErrorCode.UNSUPPORTED_COMPRESSION_TYPE


def test_compressed_records_are_walked_too():
    payload = compress(Compression.ZSTD, GOOD[HEADER_SIZE:-1])
    assert refusal(forge(payload, attributes=Compression.ZSTD)) == ErrorCode.INVALID_RECORD


def test_expansion_is_bounded():
    payload = compress(Compression.ZSTD, bytes(MAX_EXPANDED_SIZE // 128)) * 129
    assert refusal(forge(payload, attributes=Compression.ZSTD)) == ErrorCode.MESSAGE_TOO_LARGE


def test_a_compacted_topic_needs_keys_though_they_may_be_empty():
    assert refusal(GOOD, require_keys=True) == ErrorCode.INVALID_RECORD
    assert validate_batch(memoryview(one_record(0, 0, 0, -1, 0)), require_keys=True)


@pytest.mark.parametrize(
    "claim", [{"max_timestamp": -1}, {"max_timestamp": 9999}, {"attributes": 0x08}], ids=str
)
def test_the_max_timestamp_and_its_type_are_put_right(claim):
    batch = forge(**claim)
    assert validate_batch(memoryview(batch)) == read_header(GOOD)
    assert batch == GOOD


def test_the_max_timestamp_may_be_below_the_base():
    assert validate_batch(memoryview(one_record(-200, 0, -1, -1, 0))).max_timestamp == 800


def test_a_timestamp_may_not_overflow():
    assert refusal(one_record(2**63 - 1, 0, -1, -1, 0)) == ErrorCode.INVALID_TIMESTAMP


def test_whatever_passes_can_be_read_and_nothing_else_escapes():
    rng = random.Random(0)
    outcomes = set()
    for _ in range(20_000):
        payload = bytearray(GOOD[HEADER_SIZE:])
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(payload))
            junk = rng.choice([b"", b"\0", b"\1", b"\x80", b"\x81\0", b"\xff", rng.randbytes(1)])
            payload[at : at + 1] = junk
        batch = forge(payload)
        try:
            records = read_records(batch)
        except ApiError:
            records = None
        try:
            header = validate_batch(memoryview(batch))
        except ApiError:
            outcomes.add("refused")
            continue
        outcomes.add("passed")
        assert is_intact(batch, header)
        assert [record.offset for record in records] == [0, 1, 2]
        assert header.max_timestamp == max(record.timestamp for record in records)
        if all(key.isascii() for record in records for key, _ in record.headers):
            theirs = [(r.offset, r.timestamp, r.key, r.value) for r in DefaultRecordBatch(batch)]
            assert theirs == [record[:4] for record in records]
    assert outcomes == {"passed", "refused"}


def test_a_batch_may_have_only_so_many_records_and_headers():
    def with_headers(count):
        return one_record(0, 0, -1, -1, count, b"\0\1" * count)

    validate_batch(memoryview(with_headers(MAX_HEADERS)))
    assert refusal(with_headers(MAX_HEADERS + 1)) == ErrorCode.INVALID_RECORD
    with pytest.raises(ApiError, match="may not have over"):
        validate_batch(
            memoryview(forge(record_count=MAX_RECORDS + 1, last_offset_delta=MAX_RECORDS))
        )
