"""What the writer of a compacted partition was told, and the table that must result.

This knows nothing of how a broker works.
"""

from dataclasses import dataclass

from tests.support.history import Violation


@dataclass(eq=False)
class Write:
    key: bytes
    value: bytes | None  # each is written once, but for None, which deletes the key
    offset: int | None = None


class TableHistory:
    def __init__(self):
        self.end_offset = 0  # of what is acknowledged
        self._latest = {}  # key -> its last acknowledged write
        self._doubtful = []  # under way, or failed in a way that leaves their outcome open
        self._aborted = set()  # values

    def begin(self, key, value):
        self._doubtful.append(write := Write(key, value))
        return write

    def acknowledge(self, write):
        self._doubtful.remove(write)
        self._latest[write.key] = write
        self.end_offset = write.offset + 1

    def abort(self, write):
        self._doubtful.remove(write)
        self._aborted.add(write.value)

    def check(self, records, holder):
        """`records` are all the committed ones that `holder` has, in order."""
        table = {record.key: record for record in records}
        for key in sorted(table.keys() | self._latest.keys()):
            latest, found = self._latest.get(key, Write(key, None, -1)), table.get(key)
            value = found and found.value
            later = [
                write.value
                for write in self._doubtful
                if write.key == key and (write.offset is None or write.offset > latest.offset)
            ]
            if value in (latest.value, *later):
                continue
            if value is None:
                fault = "it is lost"
            elif value in self._aborted:
                fault = f"it has the aborted {value}"
            else:
                fault = f"it is back at {value}" if latest.value is None else f"it has {value}"
            done = "deleted" if latest.value is None else f"set to {latest.value}"
            raise Violation(
                f"{key} was {done} by what was committed at offset {latest.offset}, "
                f"but in {holder} {fault}"
            )
