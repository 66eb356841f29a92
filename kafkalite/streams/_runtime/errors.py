"""What stops a worker, and what only makes it start over."""

from kafkalite.streams._errors import StreamsError as StreamsError


class NotReadyError(StreamsError):
    """A store cannot be read here just now, as its task is moving or being restored."""


class StartOver(StreamsError):
    """The worker must leave the group and set itself up again."""


class DamagedState(StartOver):
    """A store's file was unreadable. It has been deleted, and can be rebuilt."""
