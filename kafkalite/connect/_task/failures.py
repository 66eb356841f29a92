"""Bad records, and the failure of a task."""

from typing import Literal, NamedTuple

from kafkalite.client import KafkaError
from kafkalite.connect._data.schema import DataError
from kafkalite.connect._errors import ConnectError

# Java's names, which dead letters carry.
Stage = Literal[
    "KEY_CONVERTER",
    "VALUE_CONVERTER",
    "HEADER_CONVERTER",
    "TRANSFORMATION",
    "TASK_POLL",
    "TASK_PUT",
    "KAFKA_PRODUCE",
]


class Failure(NamedTuple):
    """Why one record is bad."""

    stage: Stage
    plugin: str  # its class's name
    error: Exception

    def about(self, what: str) -> str:
        where = f"{self.stage} ({self.plugin.rpartition('.')[2]})"
        return f"{what} is bad, at stage {where}: {cause_of(self.error).removesuffix('.')}."


class TaskFailed(ConnectError):
    """Its message is the cause. Neither that nor the `trace` holds a secret."""

    def __init__(self, cause: str, trace: str, is_fenced: bool) -> None:
        super().__init__(cause)
        self.trace = trace
        self.is_fenced = is_fenced


def cause_of(error: BaseException) -> str:
    """Our own errors are sentences. Any other needs its type to make sense."""
    if isinstance(error, ConnectError | KafkaError | DataError):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")
