"""Writes chunks to a topic. However that ends, it says how many records got there."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import nullcontext, suppress
from typing import Any, NamedTuple

import click
import trio

from kafkalite.broker.process.allocator import keep_freed_memory
from kafkalite.client import AbortedError, Delivery, KafkaError, Producer, TopicPartition
from kafkalite_cli.records.chunk import Chunk, place
from kafkalite_cli.records.files.lines import BadLine
from kafkalite_cli.records.target import Needs, Refusal, Target
from kafkalite_cli.shared.output import records_phrase

_BATCH_BYTES = 1_000_000  # just below what a topic takes by default
_LINGER = 0.1  # time for such a batch to fill
_CONFIRM_INTERVAL = 0.5
_GOODBYE_TIMEOUT = 2.0  # the most that Ctrl-C waits for records already sent
_TRANSACTION_TIMEOUT = 900.0  # the most that a broker allows by default


class _Sent(NamedTuple):
    places: Sequence[int]
    source: TopicPartition | None
    deliveries: Iterable[Delivery]


class Writer:
    def __init__(self, arguments: dict[str, Any], target: Target) -> None:
        keep_freed_memory()
        self.written = 0
        self._target = target
        self._sent: list[_Sent] = []
        self._in_doubt = 0
        self._is_committing = False
        if target.wishes.is_atomic:
            import uuid

            arguments = arguments | {
                "transactional_id": f"kl-records-{uuid.uuid4()}",
                "transaction_timeout": _TRANSACTION_TIMEOUT,
            }
        timeout = max(arguments.get("timeout", 30.0), 1.0)
        self._producer: Producer = Producer(
            **arguments, batch_size=_BATCH_BYTES, linger=_LINGER, delivery_timeout=timeout
        )

    async def write(self, chunks: AsyncIterator[Chunk]) -> None:
        producer, is_atomic = self._producer, self._target.wishes.is_atomic
        try:
            async with producer, producer.transaction() if is_atomic else nullcontext():
                try:
                    await self._send(chunks)
                    await self._confirm()
                except Exception:
                    await self._confirm()  # A failure among the records before is the first.
                    raise
                finally:
                    await self._count_after_interruption()
                self._is_committing = True
        except (KafkaError, BadLine, Refusal, OSError) as error:
            self._is_committing &= not isinstance(error, AbortedError)
            raise click.ClickException(f"{str(error).rstrip('.')}. {self._tally()}") from None
        except BaseException:
            click.echo(f"Stopped. {self._tally()}", err=True)
            raise

    async def _send(self, chunks: AsyncIterator[Chunk]) -> None:
        target, needs = self._target, Needs()
        confirmed_at = trio.current_time()
        async for chunk in chunks:
            needs.add(chunk := target.wishes.applied_to(chunk))
            await target.check(needs)
            for partition, part in chunk.by_partition():
                deliveries = await self._producer.send_many(
                    target.name,
                    part.values,
                    keys=part.keys,
                    headers=part.headers if any(part.headers) else None,
                    timestamps=part.timestamps,
                    partition=partition,
                )
                self._sent.append(_Sent(part.places, part.source, deliveries))
            if trio.current_time() > confirmed_at + _CONFIRM_INTERVAL:
                await self._confirm()
                confirmed_at = trio.current_time()

    async def _confirm(self) -> None:
        try:
            await self._producer.flush()
        except KafkaError as error:
            raise (await self._count_one_by_one() or error) from None
        self.written += sum(len(sent.places) for sent in self._sent)
        self._sent.clear()

    async def _count_after_interruption(self) -> None:
        if self._sent:
            with trio.move_on_after(_GOODBYE_TIMEOUT, shield=True), suppress(KafkaError):
                await self._producer.flush()
            with trio.CancelScope(shield=True):
                await self._count_one_by_one()

    async def _count_one_by_one(self) -> Refusal | None:
        """Returns the first failure."""
        first: tuple[int, TopicPartition | None, KafkaError] | None = None
        for places, source, deliveries in self._sent:
            for number, delivery in zip(places, deliveries, strict=True):
                if not delivery.done:
                    self._in_doubt += 1
                    continue
                try:
                    await delivery.wait()
                    self.written += 1
                except KafkaError as error:
                    self._in_doubt += error.retriable  # Only its answer may have been lost.
                    first = first if first and first[0] <= number else (number, source, error)
        self._sent.clear()
        return first and Refusal(f"{place(*first[:2])} failed. {first[2]}")

    def _tally(self) -> str:
        if self._target.wishes.is_atomic:
            if self._is_committing:
                return "The commit was not confirmed: either all of the records are there, or none."
            return "Nothing was committed."
        doubt = f", and {self._in_doubt:,} more may have been" if self._in_doubt else ""
        if not (self.written or doubt):
            return "Nothing was written."
        verb = "was" if self.written == 1 else "were"
        return f"{records_phrase(self.written)} {verb} written{doubt}."
