from unittest.mock import Mock

import pytest

from kafkalite.client import BadRecordError, Offset, TopicPartition
from kafkalite.client._consumer.cursor import Cursor
from kafkalite.protocol.compression import Compression, decompress
from kafkalite.protocol.messages.fetch import AbortedTransaction
from kafkalite.protocol.records import Record, build_batch


def batch(*offsets, value=b"1", **options):
    return build_batch([Record(offset, 0, None, value) for offset in offsets], **options)


def transactional(producer_id, *offsets, **options):
    return batch(*offsets, producer_id=producer_id, is_transactional=True, **options)


def cursor_at(offset, *batches, aborted=(), decode=None):
    cursor = Cursor(TopicPartition("t", 0), None, decode)
    cursor.seek(offset)
    cursor.add(b"".join(batches), aborted)
    return cursor


def read(cursor):
    offsets = []
    while cursor.fill():
        offsets.append(cursor.records.popleft().offset)
    return offsets


def test_reading_starts_inside_a_batch_and_stops_before_a_cut_off_one():
    cursor = cursor_at(1, batch(0, 1, 2), batch(3), batch(4)[:-1])
    assert cursor.position == 1
    assert read(cursor) == [1, 2, 3]
    assert (cursor.position, cursor.buffered_bytes) == (4, 0)


def test_a_commit_has_the_metadata_of_its_offset_in_the_compiled_form_too():
    cursor = cursor_at(0)
    commit = cursor.commit_at(Offset(3, "note"))
    assert (commit.offset, commit.metadata) == (3, "note")
    cursor.note_stored(commit)
    assert [cursor.commit_at(at).metadata for at in (3, Offset(3), 4)] == ["note", "", ""]
    cursor.chosen = Offset(5, "kept for the automatic commit")
    assert cursor.commit_at(cursor.chosen).metadata == "kept for the automatic commit"


def test_the_position_passes_markers_and_what_compaction_removed():
    emptied = batch(base_offset=5, last_offset=8)
    cursor = cursor_at(0, batch(0, 2, last_offset=4), emptied, transactional(1, 9, is_control=True))
    assert read(cursor) == [0, 2]
    assert cursor.position == 10


def test_an_aborted_transaction_is_dropped_up_to_its_marker():
    cursor = cursor_at(
        0,
        transactional(1, 0),
        transactional(1, 1, is_control=True),
        transactional(1, 2, 3),
        transactional(2, 4),
        batch(5),
        transactional(1, 6),
        transactional(1, 7, is_control=True),
        transactional(1, 8),
        aborted=[AbortedTransaction(1, 2)],
    )
    assert read(cursor) == [0, 4, 5, 8]


def test_a_damaged_batch_stops_reading_after_the_sound_ones():
    damaged = batch(1)
    damaged[-2] ^= 1
    cursor = cursor_at(0, batch(0), damaged, batch(2))
    assert read(cursor) == [0]
    assert cursor.position == 1
    assert "t-0 at offset 1: The batch does not match its checksum" in str(cursor.error)


def test_a_record_that_cannot_be_decoded_raises_in_its_turn_until_it_is_skipped():
    values = [b"1", b"x", b"3"]
    mixed = build_batch([Record(i, 0, None, value) for i, value in enumerate(values)])
    cursor = cursor_at(0, mixed, decode=int)
    assert cursor.fill()
    assert cursor.records.popleft().value == 1
    for _ in range(2):
        with pytest.raises(BadRecordError, match="offset 1: ValueError") as caught:
            cursor.fill()
        assert cursor.position == 1
    cursor.seek(caught.value.next_offset)
    cursor.add(mixed, ())
    assert read(cursor) == [2]


def test_a_batch_of_bad_records_is_unpacked_once(monkeypatch):
    unpack = Mock(wraps=decompress)
    monkeypatch.setattr("kafkalite.protocol.records.decompress", unpack)
    bad = build_batch([Record(offset, 0, None, b"x") for offset in range(50)], Compression.LZ4)
    cursor = cursor_at(0, bad, batch(50), decode=int)
    for offset in range(50):
        with pytest.raises(BadRecordError) as caught:
            cursor.fill()
        assert caught.value.record.offset == offset
        assert cursor.should_raise(caught.value)
        cursor.seek(caught.value.next_offset)
    assert read(cursor) == [50]
    assert unpack.call_count == 1
