"""A segment's index, in the form in which its file stores it."""

import sys
from array import array

import msgspec


class SavedIndex(msgspec.Struct):
    """The arrays as they are in memory, since a full segment's have 65,000 entries each."""

    offsets: bytes
    positions: bytes
    timestamps: bytes
    byte_order: str
    has_empty_batches: bool = True  # or may have, if the file does not say
    has_gaps: bool = False
    offset_sums: bytes = b""

    def fits(self, segment_size: int) -> bool:
        return self.byte_order == sys.byteorder and array("q", self.positions)[-1] <= segment_size
