"""One connection to each other broker, for one kind of question. Those that pile up while a call
is under way go together in the next.
"""

import itertools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import trio

from kafkalite.broker.metadata.cache import MetadataCache
from kafkalite.broker.metadata.model import BrokerInfo
from kafkalite.net.peer import PEER_FAILURES, Dialer, Peer
from kafkalite.net.wakeup import Wakeup

Question = TypeVar("Question")
Answer = TypeVar("Answer")

_CALL_TIMEOUT = 15.0


@dataclass
class _Round(Generic[Question, Answer]):
    questions: list[Question] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    is_over: trio.Event = field(default_factory=trio.Event)


@dataclass
class _Line(Generic[Question, Answer]):
    """It lasts for one life of the other broker."""

    broker: BrokerInfo
    next_round: _Round[Question, Answer] = field(default_factory=_Round)
    has_questions: Wakeup = field(default_factory=Wakeup)


class Channel(Generic[Question, Answer]):
    """`call` puts questions to a peer. It is given a number that rises with every call."""

    def __init__(
        self,
        cache: MetadataCache,
        dialer: Dialer,
        nursery: trio.Nursery,
        call: Callable[[Peer, int, list[Question]], Awaitable[list[Answer]]],
    ) -> None:
        self._cache = cache
        self._dialer = dialer
        self._nursery = nursery
        self._call = call
        self._numbers = itertools.count()
        self._lines: dict[tuple[int, int], _Line[Question, Answer]] = {}

    async def ask(self, broker_id: int, question: Question) -> Answer | None:
        """None if there was no answer, in which case the question may or may not have arrived."""
        if not (broker := self._cache.brokers.get(broker_id)):
            return None
        if not (line := self._lines.get((broker.id, broker.epoch))):
            line = self._lines[broker.id, broker.epoch] = _Line(broker)
            self._nursery.start_soon(self._keep, line)
        round_, place = line.next_round, len(line.next_round.questions)
        round_.questions.append(question)
        line.has_questions.set()
        await round_.is_over.wait()
        return round_.answers[place] if place < len(round_.answers) else None

    async def _keep(self, line: _Line[Question, Answer]) -> None:
        """A broker that is paused or cut off never closes the connection, but it does expire."""
        broker = line.broker
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._serve, line)
            while (live := self._cache.brokers.get(broker.id)) and live.epoch == broker.epoch:
                await self._cache.wait_for_change()
            del self._lines[broker.id, broker.epoch]
            nursery.cancel_scope.cancel()
        line.next_round.is_over.set()

    async def _serve(self, line: _Line[Question, Answer]) -> None:
        while True:
            await self._wait_for_questions(line)
            round_ = line.next_round
            try:
                with await self._dialer.dial(line.broker.endpoints) as peer:
                    while True:
                        round_, line.next_round = line.next_round, _Round()
                        with trio.fail_after(_CALL_TIMEOUT):
                            number = next(self._numbers)
                            round_.answers = await self._call(peer, number, round_.questions)
                        round_.is_over.set()
                        await self._wait_for_questions(line)
            except PEER_FAILURES:
                if round_ is line.next_round:
                    line.next_round = _Round()
            finally:
                round_.is_over.set()

    async def _wait_for_questions(self, line: _Line[Question, Answer]) -> None:
        while not line.next_round.questions:
            await line.has_questions.wait()
