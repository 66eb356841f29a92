"""The foreign-key join, in three steps with a repartition topic between each two.

A left row subscribes to its foreign key, in the task that has that row of the right table. That
task answers at once, and again whenever its row changes. The left row's task joins the answer with
the row as it is by then, unless the row has come to refer to another key.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from kafkalite.streams._graph import Step
from kafkalite.streams._operators.base import (
    SKIPPED,
    Function,
    Operator,
    Rows,
    Stateful,
    TaskContext,
)
from kafkalite.streams._operators.tables import ABSENT, again
from kafkalite.streams._serializers import Known, internal_key, internal_value, optional
from kafkalite.streams._state.bytes import scan_prefix, sized

_SUBSCRIPTIONS = b"s"


class Request(IntEnum):
    SUBSCRIBE = 0
    UNSUBSCRIBE = 1  # and answer, since the left row is deleted or refers to nothing
    UNSUBSCRIBE_QUIETLY = 2
    SUBSCRIBE_NEW_ROW = 3


@dataclass(frozen=True)
class ForeignKeyJoin:
    """What the three steps share."""

    on: Function
    joiner: Function
    is_left: bool
    is_eager: bool  # It sends tombstones even for rows that had no result, as ksqlDB does.
    left_key: Known
    right_key: Known
    right_value: Known


class _LeftSide(Operator):
    def __init__(self, step: Step, context: TaskContext, join: ForeignKeyJoin) -> None:
        super().__init__(step, context)
        self._join = join
        self._left_key, self._right_key = internal_key(join.left_key), internal_key(join.right_key)

    def _reference(self, key: Any, value: Any) -> bytes | None:
        """The bytes of the row's foreign key."""
        foreign = None if value is None else again(self._join.on, key, value)
        return None if foreign is None else again(self._right_key.encode, foreign)


class Subscribe(_LeftSide):
    def receive(self, rows: Rows) -> None:
        assert rows.olds is not None
        requests = []
        for (key, value, time, origin), old in zip(rows.each(), rows.olds, strict=True):
            foreign = None if value is None else self.call(origin, self._join.on, key, value)
            if foreign is not None and foreign is not SKIPPED:
                foreign = self.call(origin, self._right_key.encode, foreign)
            new, was = None if foreign is SKIPPED else foreign, self._reference(key, old)
            for reference, request in self._requests(new, was, is_new=old is None):
                asker = [self.context.partition, self._left_key.encode(key), int(request)]
                requests.append((optional(self._right_key.decode, reference), asker, time, origin))
        self.forward(Rows.of(requests))

    def _requests(
        self, new: bytes | None, was: bytes | None, is_new: bool
    ) -> Iterator[tuple[Any, Request]]:
        """Every change is answered, since it may have made the earlier answers stale."""
        if new is None and not self._join.is_left:
            if was is not None:
                yield was, Request.UNSUBSCRIBE
            return
        if was is not None and was != new:
            yield was, Request.UNSUBSCRIBE_QUIETLY
        yield new, Request.SUBSCRIBE_NEW_ROW if is_new else Request.SUBSCRIBE


class Answer(Stateful):
    """An answer is the asker's partition, the foreign key, the right row, and the request."""

    def __init__(self, step: Step, context: TaskContext, join: ForeignKeyJoin) -> None:
        super().__init__(step, context)
        self._encode = internal_value(join.right_value).encode

    def port(self, index: int) -> Callable[[Rows], None]:
        return self._receive_changes if index else self._receive_requests

    def _receive_requests(self, rows: Rows) -> None:
        keys = [key for key in rows.keys if key is not None]
        found = zip(*self.context.operators[self.step.inputs[1]].look_up(keys), strict=True)
        changes: dict[bytes, bytes | None] = {}
        answers = []
        for key, (partition, left_key, request), time, origin in rows.each():
            answer = [partition, None, None, request]
            if key is not None:
                id, (value, written) = self.key.encode(key), next(found)
                time = time if value is None else max(time, written)
                subscription = _SUBSCRIPTIONS + sized(id) + left_key
                changes[subscription] = None
                if request in (Request.SUBSCRIBE, Request.SUBSCRIBE_NEW_ROW):
                    changes[subscription] = partition.to_bytes(4)
                    answer = [partition, id, self._bytes(value, origin), request]
            if request != Request.UNSUBSCRIBE_QUIETLY:
                answers.append((left_key, answer, time, origin))
        self.store.write(changes)
        self.forward(Rows.of(answers))

    def _receive_changes(self, rows: Rows) -> None:
        rows, ids = self.with_ids(rows)
        answers = []
        for id, (_, value, time, origin) in zip(ids, rows.each(), strict=True):
            prefix, data = _SUBSCRIPTIONS + sized(id), self._bytes(value, origin)
            for stored_key, partition in scan_prefix(self.store, prefix):
                answer = [int.from_bytes(partition), id, data, None]
                answers.append((stored_key[len(prefix) :], answer, time, origin))
        self.forward(Rows.of(answers))

    def _bytes(self, value: Any, origin: Any) -> Any:
        try:
            return optional(self._encode, value)
        except Exception as error:
            raise self.fatal(error, origin) from error


class Resolve(_LeftSide):
    def __init__(self, step: Step, context: TaskContext, join: ForeignKeyJoin) -> None:
        super().__init__(step, context, join)
        self._decode = internal_value(join.right_value).decode

    def receive(self, rows: Rows) -> None:
        keys = [self._left_key.decode(key) for key in rows.keys]
        lefts, _ = self.context.operators[self.step.tables[0]].look_up(keys)
        results = []
        for key, left, (_, answer, time, origin) in zip(keys, lefts, rows.each(), strict=True):
            _, reference, right, request = answer
            if reference == self._reference(key, left):
                value = self._result(left, optional(self._decode, right), origin)
                is_quiet = request == Request.SUBSCRIBE_NEW_ROW or not self._join.is_eager
                results.append((key, ABSENT if value is None and is_quiet else value, time, origin))
        self.forward(Rows.of(results))

    def _result(self, left: Any, right: Any, origin: Any) -> Any:
        if left is None or (right is None and not self._join.is_left):
            return None
        result = self.call(origin, self._join.joiner, left, right)
        return None if result is SKIPPED else result
