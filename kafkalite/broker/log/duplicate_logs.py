"""What a starting broker does when two of its data directories hold a log of one partition."""

from kafkalite.broker.log.directory import LogDirectory
from kafkalite.broker.log.discovery import FoundLog
from kafkalite.broker.log.layout import LogKey
from kafkalite.broker.log.recovery import list_segments
from kafkalite.broker.log.state_file import UnusableData

_Copy = tuple[LogDirectory, FoundLog]


def set_aside_duplicates(own: dict[LogDirectory, list[tuple[FoundLog, bytes]]]) -> None:
    """Take the empty one of each pair out of `own`. Raises if both have held records."""
    # Logs of one name but of different topics are told apart when the controller speaks.
    places: dict[tuple[LogKey, bytes], _Copy] = {}
    empty = []
    for directory, logs in own.items() if len(own) > 1 else ():
        with directory.health.failing_on_error():
            for log, topic_id in logs:
                first = places.setdefault((log.key, topic_id), (directory, log))
                if first[0] is not directory:
                    places[log.key, topic_id], other = _choose(first, (directory, log))
                    empty.append((*other, topic_id))
    for directory, log, topic_id in empty:  # only once nothing refuses the start
        own[directory].remove((log, topic_id))
        with directory.health.failing_on_error():
            directory.set_aside_path(f"{directory.path}/{log.name}")


def _choose(*copies: _Copy) -> tuple[_Copy, _Copy]:
    """The one to use, then one that is only left over from an attempt to create the log."""
    paths = [f"{directory.path}/{log.name}" for directory, log in copies]
    for index in 1, 0:
        segments = list_segments(copies[index][0].storage.disk, paths[index])
        if not any(segment.size or segment.base_offset for segment in segments):
            return copies[1 - index], copies[index]
    raise UnusableData(
        f"{paths[0]} and {paths[1]} are logs of the same partition. "
        "Move the one that is out of date out of log.dirs."
    )
