"""What a group's lag is, wherever it is shown."""


def lag(committed: int | None, start: int, end: int) -> int:
    """The offsets that a group has yet to read in a partition whose log holds `start` to `end`.

    Deleted records will never be read. Without a commit, all that the log holds is waiting.
    """
    return max(end - max(committed or 0, start), 0)
