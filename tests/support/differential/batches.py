"""Record batches in requests, sound and flawed, and what is compared of those in replies."""

from collections.abc import Callable
from dataclasses import dataclass

from kafkalite.protocol.batch import (
    HEADER,
    HEADER_SIZE,
    MAGIC,
    MAGIC_POSITION,
    is_intact,
    read_header,
    split_batches,
    update_crc,
)
from kafkalite.protocol.compression import Compression
from kafkalite.protocol.records import build_batch, read_records


@dataclass
class Batch:
    """Built for each side in turn, since the producer's id is not the same on both."""

    records: list
    codec: Compression = Compression.NONE
    producer_id: int = -1
    producer_epoch: int = -1
    base_sequence: int = -1
    is_transactional: bool = False
    flaw: str | None = None

    def build(self):
        batch = build_batch(
            self.records,
            self.codec,
            producer_id=self.producer_id,
            producer_epoch=self.producer_epoch,
            base_sequence=self.base_sequence,
            is_transactional=self.is_transactional,
        )
        return (FLAWS | RARE_FLAWS)[self.flaw](batch) if self.flaw else batch

    def __repr__(self):
        producer = self.producer_id, self.producer_epoch, self.base_sequence
        return f"Batch({len(self.records)}, {self.codec.name}, {producer}, flaw={self.flaw!r})"


def _edit(payload=bytes, **changes: Callable[[int], int]):
    """A flaw behind a correct length and CRC."""

    def apply(batch):
        body, header = payload(batch[HEADER_SIZE:]), read_header(batch)
        fields = {name: change(getattr(header, name)) for name, change in changes.items()}
        header = header._replace(length=header.length + HEADER_SIZE + len(body) - len(batch))
        edited = bytearray(HEADER.pack(*header._replace(**fields)) + body)
        update_crc(edited)
        return edited

    return apply


FLAWS = {
    "a wrong CRC": lambda batch: batch[:-1] + bytes([batch[-1] ^ 1]),
    "cut off": lambda batch: batch[:-3],
    "no bytes": lambda batch: b"",
    "two batches": lambda batch: batch + batch,
    "a base offset": _edit(base_offset=lambda _: 7),
    "a control batch": _edit(attributes=lambda bits: bits | 0x20),
    "no records": _edit(lambda _: b"", record_count=lambda _: 0),
    "a wrong count": _edit(record_count=lambda count: count + 1),
    "a missing record": _edit(record_count=lambda n: n + 1, last_offset_delta=lambda n: n + 1),
    "no sequence": _edit(producer_id=lambda _: 2**40, producer_epoch=lambda _: 0),
    "a tiny length": _edit(length=lambda _: 5),
    "a future format": _edit(magic=lambda _: 3),
    "an unknown codec": _edit(attributes=lambda bits: bits | 7),
    # Both brokers put these right.
    "a wrong max timestamp": _edit(max_timestamp=lambda _: -1),
    "a leader epoch": _edit(leader_epoch=lambda _: 9),
}
# For these, Kafka refuses every batch in the request.
UNREADABLE = "a tiny length", "a future format", "an unknown codec"
# It refuses these before it looks at where they are going.
MALFORMED = "cut off", "no bytes", "two batches", *UNREADABLE
# After some of these the logs are no longer alike, so the sequences leave them out.
RARE_FLAWS = {
    "not compressed as it says": _edit(attributes=lambda bits: bits | Compression.GZIP),
    "record attributes": _edit(lambda body: body[:1] + b"\x80" + body[2:]),
    "wrong offset deltas": _edit(lambda body: body[:3] + b"\x02" + body[4:]),
    "two gzip members": _edit(lambda body: body + _EMPTY_GZIP),
}
_EMPTY_GZIP = bytes.fromhex("1f8b08000000000000ff03000000000000000000")


def unpack(data):
    """The CRC covers ids and clocks, so it is checked. Compressors differ, so sizes may too."""
    if len(data) > MAGIC_POSITION and data[MAGIC_POSITION] < MAGIC:
        return f"(message format {data[MAGIC_POSITION]})"
    batches, rest = [], len(data)
    for header, batch in split_batches(data):
        rest -= header.size
        fields = header._asdict() | {"crc": is_intact(batch, header)}
        if header.compression:
            del fields["length"]
        batches.append(fields | {"records": [r._asdict() for r in read_records(batch)]})
    return {"batches": batches, "bytes_of_next_batch": rest}
