"""A sink's bad records, sent on as they were read, with Java's headers."""

import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from kafkalite.client import Record
from kafkalite.connect._errors import ConnectError
from kafkalite.connect._task.clients import ensure_topic
from kafkalite.connect._task.failures import Failure
from kafkalite.connect._task.task import Task

_MAX_TEXT = 4000  # of a message or a trace, since the record may be near the topic's limit


class DeadLetters:
    def __init__(self, task: Task, stack: ExitStack) -> None:
        configured = task.configured
        self._task = task
        self._failure: ConnectError | None = None
        self._topic: str = configured.common.dead_letters
        factor = configured.common.errors_deadletterqueue_topic_replication_factor
        with configured.clients.admin(task.id) as admin:
            ensure_topic(admin, self._topic, 1, factor)
        self._producer = stack.enter_context(configured.clients.producer(f"dlq-{task.id}"))

    def send(self, record: Record, failure: Failure) -> None:
        headers = list(record.headers)
        if self._task.configured.common.errors_deadletterqueue_context_headers_enable:
            headers += self._headers(record, failure)
        with self._remembering_failure():
            self._producer.send(
                self._topic,
                record.value,
                key=record.key,
                headers=headers,
                timestamp=record.timestamp,
            )
        self._task.counts.dead_letters += 1

    def flush(self) -> None:
        with self._remembering_failure():
            self._producer.flush()

    @contextmanager
    def _remembering_failure(self) -> Iterator[None]:
        """A producer tells of a loss once, but no later commit may pass over that record."""
        if self._failure:
            raise self._failure
        try:
            yield
        except Exception as error:
            self._failure = ConnectError(f"A dead letter did not reach {self._topic}. {error}")
            raise self._failure from error

    def _headers(self, record: Record, failure: Failure) -> list[tuple[str, bytes | None]]:
        configured, error = self._task.configured, failure.error
        trace = "".join(traceback.format_exception(error))
        facts = {
            "topic": record.topic,
            "partition": record.partition,
            "offset": record.offset,
            "connector.name": configured.name,
            "task.id": self._task.index,
            "stage": failure.stage,
            "class.name": failure.plugin,
            "exception.class.name": type(error).__name__,
            "exception.message": configured.scrub(str(error))[:_MAX_TEXT],
            "exception.stacktrace": configured.scrub(trace)[-_MAX_TEXT:],
        }
        return [
            (f"__connect.errors.{name}", str(fact).encode(errors="replace"))
            for name, fact in facts.items()
        ]
