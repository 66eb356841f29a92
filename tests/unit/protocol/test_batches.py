import random

import pytest
from kafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder

from kafkalite.protocol.batch import (
    HEADER_SIZE,
    is_intact,
    read_header,
    set_max_timestamp,
    split_batches,
    stamp,
)
from kafkalite.protocol.compression import Compression
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.records import BatchBuilder, Record, build_batch, read_records
from kafkalite.protocol.validation import validate_batch

NOW = 1_700_000_000_000
RECORDS = [Record(0, NOW, b"k", b"v"), Record(1, NOW + 5, None, b"w", (("h", b"x"),))]

every_codec = pytest.mark.parametrize("codec", Compression, ids=lambda codec: codec.name)


def random_records(rng):
    """Sizes and times on both sides of each point where a varint grows."""

    def data():
        size = rng.choice([None, None, 0, 1, 30, 57, 63, 64, 200, 8180, 8191, 8192])
        return None if size is None else bytes([rng.randrange(256)]) * size

    def headers():
        count = rng.choice([0, 0, 0, 1, 3, rng.choice([2, 2, 2, 64])])
        return tuple((rng.choice(["", "clé", "k" * 64]), data()) for _ in range(count))

    deltas = [0, 0, 1, -1, 63, 64, -64, -65, 8191, 8192, -8192, -8193, 2**40]
    return [
        Record(offset, NOW + (offset and rng.choice(deltas)), data(), data(), headers())
        for offset in range(rng.choice([1, 2, 5, 70]))
    ]


def their_batch(records, codec=0):
    builder = DefaultRecordBatchBuilder(2, int(codec), False, 7, 2, 40, 2**30)
    for record in records:
        builder.append(*record[:4], list(record.headers))
    return builder.build()


def their_records(batch):
    reader = DefaultRecordBatch(batch)
    assert reader.validate_crc()
    return [Record(r.offset, r.timestamp, r.key, r.value, tuple(r.headers)) for r in reader]


@every_codec
def test_kafka_python_and_we_read_each_other(codec):
    rng = random.Random(int(codec))
    for _ in range(25):
        records = random_records(rng)
        assert their_records(build_batch(records, codec)) == records
        theirs = their_batch(records, codec)
        assert read_records(theirs) == records
        as_sent = read_header(theirs)
        assert validate_batch(memoryview(theirs)) == as_sent


def test_an_uncompressed_batch_has_the_same_bytes_as_kafka_pythons():
    rng = random.Random(0)
    for _ in range(40):
        records = random_records(rng)
        builder = BatchBuilder()
        assert all(builder.append(*record[1:]) for record in records)
        batch = builder.build(producer_id=7, producer_epoch=2, base_sequence=40)
        assert (builder.size, builder.record_count) == (len(batch), len(records))
        stamp(batch, 0, 0)  # kafka-python sends leader epoch 0
        assert batch == their_batch(records)


def test_offset_deltas_of_three_bytes():
    records = [Record(offset, NOW, None, b"") for offset in range(8200)]
    batch = build_batch(records)
    assert read_records(batch) == their_records(batch) == records
    assert validate_batch(memoryview(batch)).record_count == 8200


def test_a_builder_stops_at_its_limit_but_always_takes_one_record():
    builder = BatchBuilder(size_limit=HEADER_SIZE + 16)
    assert [builder.append(NOW + n, None, b"x") for n in range(3)] == [True, True, False]
    assert read_header(builder.build()).max_timestamp == NOW + 1
    assert len(read_records(builder.build())) == 2
    assert BatchBuilder(size_limit=1).append(NOW, None, bytes(100))


def test_a_builder_can_build_again_for_a_new_epoch():
    builder = BatchBuilder(Compression.LZ4)
    builder.append(NOW, b"k", b"v")
    builder.build(producer_id=1, producer_epoch=0, base_sequence=9)
    batch = builder.build(producer_id=1, producer_epoch=1, base_sequence=0, is_transactional=True)
    header = read_header(batch)
    assert (header.producer_epoch, header.base_sequence, header.is_transactional) == (1, 0, True)
    assert header.compression is Compression.LZ4
    assert read_records(batch) == RECORDS[:1]


def test_a_compacted_batch_keeps_its_gaps_and_its_span():
    records = [Record(105, NOW, b"a", None), Record(900, NOW + 1, b"b", b"v")]
    batch = build_batch(records, base_offset=100, last_offset=999, delete_horizon=NOW + 10**8)
    header = read_header(batch)
    assert (header.base_offset, header.last_offset, header.next_offset) == (100, 999, 1000)
    assert header.has_delete_horizon
    assert (header.base_timestamp, header.max_timestamp) == (NOW + 10**8, NOW + 1)
    assert read_records(batch) == their_records(batch) == records


def test_a_batch_may_be_compacted_to_nothing():
    batch = build_batch([], Compression.GZIP, base_offset=5, last_offset=9)
    assert (len(batch), read_header(batch).next_offset, read_records(batch)) == (
        HEADER_SIZE,
        10,
        [],
    )


@pytest.mark.parametrize("records", [[], RECORDS[::-1], [RECORDS[0], RECORDS[0]]])
def test_offsets_must_rise(records):
    with pytest.raises(ValueError, match="offset"):
        build_batch(records)


def test_a_header_key_that_is_not_utf_8_survives_a_rewrite():
    batch = build_batch([Record(0, NOW, None, None, (("?", None),))]).replace(b"\2?\1", b"\2\xff\1")
    assert build_batch(read_records(batch))[HEADER_SIZE:] == batch[HEADER_SIZE:]
    assert b"\2\xff\1" in batch


@pytest.mark.parametrize("flag", ["is_transactional", "is_control"])
def test_flags(flag):
    assert not getattr(read_header(build_batch(RECORDS)), flag)
    batch = build_batch(RECORDS, **{flag: True})
    assert getattr(read_header(batch), flag)
    assert getattr(DefaultRecordBatch(batch), flag.replace("control", "control_batch"))


@pytest.mark.parametrize(("base", "last"), [(-1, -1), (10, 11), (2**31 - 1, 0)])
def test_the_last_sequence_wraps(base, last):
    assert read_header(build_batch(RECORDS, base_sequence=base)).last_sequence == last


def test_stamping_moves_the_records_and_keeps_the_crc():
    batch = build_batch(RECORDS)
    stamp(memoryview(batch), 2**40, 3)
    assert read_header(batch).leader_epoch == 3
    assert [record.offset for record in their_records(batch)] == [2**40, 2**40 + 1]


def test_log_append_time_overrides_every_record():
    batch = build_batch(RECORDS, Compression.GZIP)
    set_max_timestamp(memoryview(batch), 42, log_append_time=True)
    assert (
        read_records(batch) == their_records(batch) == [r._replace(timestamp=42) for r in RECORDS]
    )


@pytest.mark.parametrize(
    "wrap", [bytes, bytearray, memoryview, lambda data: memoryview(bytearray(data))]
)
def test_is_intact_takes_any_buffer_at_any_position(wrap):
    buffer = wrap(b"before" + build_batch(RECORDS) + b"after")
    assert is_intact(buffer, read_header(buffer, 6), 6)
    assert not is_intact(buffer[:-6], read_header(buffer, 6), 6)


def test_is_intact_notices_a_change_to_any_byte_but_the_stamped_ones():
    batch = build_batch(RECORDS)
    for position in [*range(8, 12), *range(16, len(batch))]:
        damaged = bytearray(batch)
        damaged[position] ^= 0x80
        assert not is_intact(damaged, read_header(damaged)), position


def test_split_batches_stops_quietly_at_a_cut():
    first, second = build_batch(RECORDS), build_batch(RECORDS, Compression.ZSTD)
    both = first + second
    for cut in range(len(both) + 1):
        whole = [first, second][: (cut >= len(first)) + (cut == len(both))]
        assert list(split_batches(both[:cut])) == [(read_header(b), b) for b in whole]


@pytest.mark.parametrize("length", [-12, 0, 48])
def test_split_batches_refuses_an_impossible_length(length):
    with pytest.raises(ApiError) as caught:
        list(split_batches(bytes(8) + length.to_bytes(4, signed=True) + bytes(100)))
    assert caught.value.code == ErrorCode.CORRUPT_MESSAGE
