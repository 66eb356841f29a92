import random

import pytest

from kafkalite.store.raft.journal import BadJournal, Change, Journal, Writer, read_journal
from kafkalite.store.raft.log import LogChange
from kafkalite.store.raft.messages import Ballot, Entry, Snapshot

A, B, C = (Entry(term, b"command") for term in (1, 2, 3))


def frames():
    writer = Writer(random.Random(0))
    return [
        writer.start(Journal("cluster", 1, "one", Snapshot(index=10, term=1), entries=[A, A])),
        writer.frame(Change(Ballot(2, 1), LogChange(12, [B, B]))),
        writer.frame(Change(Ballot(3), LogChange(13, [C]))),
    ]


def test_changes_replace_the_end_of_the_log():
    journal = read_journal(b"".join(frames()))
    assert (journal.ballot, journal.entries) == (Ballot(3), [A, B, C])


def test_a_last_frame_that_is_torn_anywhere_is_dropped():
    *synced, last = frames()
    for cut in range(len(last)):
        for torn in last[:cut], bytes(cut + 1) + last[cut + 1 :]:
            journal = read_journal(b"".join([*synced, torn]))
            assert (journal.ballot, journal.entries) == (Ballot(2, 1), [A, B, B])


def test_damage_to_any_earlier_byte_is_refused():
    data = b"".join(frames())
    for position in range(len(data) - len(frames()[-1])):
        damaged = bytearray(data)
        damaged[position] ^= 0x10
        with pytest.raises(BadJournal, match=r"is damaged|is in format"):
            read_journal(bytes(damaged))
