"""A batch is either refused, or can be read, and recompressed, by everything that comes after."""

from kafkalite.protocol.batch import HEADER_SIZE, LOG_OVERHEAD, read_header, update_crc
from kafkalite.protocol.compression import Compression, compress
from kafkalite.protocol.errors import ApiError
from kafkalite.protocol.records import Record, build_batch, read_records, recompress
from kafkalite.protocol.validation import validate_batch
from tests.fuzz.choices import Choices


def make_batch(choices):
    """It has the right length and CRC, whatever else is wrong with it."""
    records = [
        Record(
            offset,
            1000 + choices.below(100_000),
            choices.pick([choices.blob(), None]),
            choices.pick([choices.blob(), None, bytes(200)]),
            tuple(("h", choices.blob()) for _ in range(choices.below(3))),
        )
        for offset in range(1 + choices.below(4))
    ]
    plain = build_batch(records)
    head, body = plain[:HEADER_SIZE], plain[HEADER_SIZE:]
    codec = head[22] = choices.pick(list(Compression))
    body = compress(codec, choices.damage(body) if choices.one_in(3) else body)
    if choices.one_in(4):
        body = choices.damage(body)
    if choices.one_in(3):
        start, end = choices.pick([(21, 23), (23, 27), (27, 35), (35, 43), (51, 53), (57, 61)])
        head[start:end] = choices.integer(8 * (end - start)).to_bytes(end - start, signed=True)
    if choices.one_in(4):  # the producer's id, epoch and sequence
        head[43:57] = b"".join(choices.integer(8 * n).to_bytes(n, signed=True) for n in (8, 2, 4))
    batch = head + body
    batch[8:LOG_OVERHEAD] = (len(batch) - LOG_OVERHEAD).to_bytes(4)
    update_crc(batch)
    return batch


def check(data):
    choices = Choices(data)
    batch = bytearray(data[1:]) if choices.one_in(16) else make_batch(choices)
    try:
        header = validate_batch(memoryview(batch), expand_limit=1024**2)
    except ApiError:
        return
    records = read_records(batch)
    assert header == read_header(batch)
    assert [record.offset for record in records] == list(range(header.record_count))
    assert header.max_timestamp == max(-1, *(record.timestamp for record in records))
    assert read_records(recompress(batch, choices.pick(list(Compression)))) == records
