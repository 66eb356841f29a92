"""Putting a compacted segment in the place of several, so that a kill at any step loses nothing.

The first rename is the point of no return, and the new name says which segments it replaces.
"""

import re

from kafkalite.broker.log.disk import Disk
from kafkalite.broker.log.segment import LOG_SUFFIX, Segment

CLEANED_SUFFIX = ".cleaned"

_SWAP_NAME = re.compile(r"(\d{20})-(\d{20})\.swap")


def swap_in(disk: Disk, cleaned: Segment, replaced: list[Segment], end_offset: int) -> None:
    """`cleaned` must have been synced."""
    swap_path = f"{cleaned.path.removesuffix(CLEANED_SUFFIX)}-{end_offset:020d}.swap"
    disk.rename(cleaned.path, swap_path)
    _finish(disk, swap_path, replaced, replaced[0].path)
    cleaned.path = replaced[0].path


def finish_swaps(disk: Disk, directory: str) -> None:
    """Complete or abandon whatever a kill interrupted."""
    names = disk.names(directory)
    for name in names:
        if name.endswith(CLEANED_SUFFIX):
            disk.remove(f"{directory}/{name}")
        elif match := _SWAP_NAME.fullmatch(name):
            replaced = [
                Segment(disk, directory, int(other.removesuffix(LOG_SUFFIX)))
                for other in names
                if other.endswith(LOG_SUFFIX) and match[1] <= other < match[2]
            ]
            _finish(disk, f"{directory}/{name}", replaced, f"{directory}/{match[1]}{LOG_SUFFIX}")


def _finish(disk: Disk, swap_path: str, replaced: list[Segment], final_path: str) -> None:
    for segment in replaced:
        segment.delete()
    disk.rename(swap_path, final_path)
