"""Keeps a repartition topic's records until they can be processed in the order of time."""

import msgspec

from kafkalite.client import Record
from kafkalite.streams._errors import RawRecord
from kafkalite.streams._graph import Step
from kafkalite.streams._operators.base import Stateful, TaskContext
from kafkalite.streams._operators.topics import WRITER
from kafkalite.streams._state.bytes import PAGE, after, end_of, pack_time, unpack_time
from kafkalite.streams._state.deadlines import NEVER

_QUEUE = b"q"
_pack, _unpack = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder().decode


class SortingQueue(Stateful):
    """A record's turn is the latest timestamp that its writer has sent, so none overtakes another
    of the same writer. The queue is stored, since one writer may be hours ahead of the rest.
    """

    def __init__(self, step: Step, context: TaskContext) -> None:
        super().__init__(step, context)
        self._turns = self.notes.values  # for each writer
        self.earliest = self._first_turn(_QUEUE)  # of the records that have not been taken

    @property
    def latest(self) -> int:
        return max(self._turns.values(), default=-1)

    def put(self, records: list[RawRecord]) -> None:
        entries: dict[bytes, bytes | None] = {}
        for record in records:
            headers, writer = list(record.headers), ""
            if headers and headers[-1][0] == WRITER:
                writer = (headers.pop()[1] or b"").decode()
            turn = self._turns[writer] = max(record.timestamp, self._turns.get(writer, -1))
            entry = _QUEUE + pack_time(turn) + pack_time(record.offset)
            entries[entry] = _pack((record.timestamp, record.key, record.value, headers))
            self.earliest = min(self.earliest, turn)
        self.store.write(entries)

    def take(self, until: int) -> tuple[list[bytes], list[RawRecord]]:
        """Some records whose turn has come. They stay stored until their entries are removed."""
        start, stop = (_QUEUE + pack_time(turn) for turn in (self.earliest, until + 1))
        page = self.store.scan(start, stop, PAGE)
        self.earliest = self._first_turn(after(page[-1][0]))
        return [entry for entry, _ in page], [self._record(*each) for each in page]

    def remove(self, entries: list[bytes], is_last_taken: bool) -> None:
        self.store.write(dict.fromkeys(entries))
        if is_last_taken and self.earliest == NEVER:
            self._turns.clear()  # Or one timestamp from the future would delay its writer for good.

    def _first_turn(self, start: bytes) -> int:
        page = self.store.scan(start, end_of(_QUEUE), 1)
        return unpack_time(page[0][0], 1) if page else NEVER

    def _record(self, entry: bytes, data: bytes) -> RawRecord:
        timestamp, key, value, headers = _unpack(data)
        place = self.step.inputs[0].topic, self.context.partition, unpack_time(entry, 9)
        return Record(*place, timestamp, key, value, tuple(map(tuple, headers)), "CreateTime")
