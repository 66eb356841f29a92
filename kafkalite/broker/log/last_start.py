"""What ZooKeeper remembers of a broker's last start.

A data directory cannot tell by itself that it is an old backup. So every start is counted both in
the directory and in ZooKeeper, and a directory whose count is behind is an older copy.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

_MAX_DEPARTED = 100


@dataclass(frozen=True, slots=True)
class LastStart:
    """What the cluster remembers of the last broker to run under this one's id."""

    directories: Mapping[str, str | None]  # each path's directory id, or None if it was offline
    count: int
    # The ids of directories that it has since run without, each with the last start to have it.
    departed: Mapping[str, int] = field(default_factory=dict)

    def last_count(self, directory_id: str) -> int:
        return self.departed.get(directory_id, self.count)

    def departed_after(self, directory_ids: Collection[str | None]) -> dict[str, int]:
        """For a broker that goes on with only these."""
        last_used = {id_: self.last_count(id_) for id_ in self.directories.values() if id_}
        known = {**self.departed, **last_used}
        departed = [(id_, count) for id_, count in known.items() if id_ not in directory_ids]
        return dict(departed[-_MAX_DEPARTED:])
