"""Sends standard input to a topic, and stops at the first line that does not get there."""

import codecs
from collections.abc import Iterable, Sequence
from contextlib import aclosing
from typing import Any

import click
import trio

from kafkalite.broker.process.allocator import keep_freed_memory
from kafkalite.client import Delivery, KafkaError, Producer
from kafkalite_cli.console_producer.lines import BadLine, LineParser
from kafkalite_cli.shared.command import warn
from kafkalite_cli.shared.stdin import read_lines

_WARN_AFTER = 3.0  # seconds of silence before saying that a line is held up
_FLUSH_TIMEOUT = 2.0  # the most that Ctrl-C waits for lines already read
_CHUNKS_IN_FLIGHT = 64
_MANY_LINES = 200

_Sent = tuple[Sequence[int], Iterable[Delivery]]  # with the numbers of their lines


class _Flusher:
    """Naming a failure is left to `_wait`, which knows its line."""

    def __init__(self, producer: Producer) -> None:
        self.has_failed = False
        self._producer = producer

    async def flush(self) -> None:
        try:
            await self._producer.flush()
        except KafkaError:
            self.has_failed = True


async def produce(producer: Producer, topic: str, parser: LineParser, sync: bool) -> None:
    keep_freed_memory()
    sent, to_confirm = trio.open_memory_channel[_Sent](_CHUNKS_IN_FLIGHT)
    flusher = _Flusher(producer)
    async with producer:
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(_confirm, to_confirm, flusher)
                with sent:
                    problem = await _send(producer, topic, parser, sync, sent)
                await flusher.flush()
        except BaseException:
            with trio.move_on_after(_FLUSH_TIMEOUT, shield=True) as flushing:
                await flusher.flush()
            if flushing.cancelled_caught:
                warn("Some lines had not been acknowledged, and may be lost.")
            raise
    if problem:
        raise click.ClickException(problem)


async def _send(
    producer: Producer,
    topic: str,
    parser: LineParser,
    sync: bool,
    sent: trio.MemorySendChannel[_Sent],
) -> str | None:
    """Returns what is wrong with a line, so that those before it are still confirmed."""
    first = 1
    async with aclosing(read_lines()) as chunks:
        async for lines in chunks:
            if first == 1 and lines[0].startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                return "The input is in UTF-16, whose lines would be cut wrongly. Use UTF-8."
            for group in ([line] for line in lines) if sync else [lines]:
                numbers, columns, problem = _parse(parser, group, first)
                first += len(group)
                if numbers:
                    deliveries = await producer.send_many(topic, **columns)
                    if sync:
                        await _wait(deliveries[0], numbers[0])
                    else:
                        await sent.send((numbers, deliveries))
                if problem:
                    return problem
    return None


def _parse(
    parser: LineParser, lines: list[bytes], first: int
) -> tuple[Sequence[int], dict[str, Any], str | None]:
    """The numbers of the lines up to a bad one, their records, and what is wrong with that one."""
    if parser.is_plain:
        return range(first, first + len(lines)), {"values": lines}, None
    numbers, records, problem = [], [], None
    for number, line in enumerate(lines, first):
        if not parser.is_blank(line):
            try:
                records.append(parser.parse(line))
            except BadLine as bad:
                problem = f"Line {number} {bad}"
                break
            numbers.append(number)
    columns = zip(("headers", "keys", "values"), zip(*records, strict=True), strict=False)
    return numbers, dict(columns), problem


async def _confirm(sent: trio.MemoryReceiveChannel[_Sent], flusher: _Flusher) -> None:
    async for numbers, deliveries in sent:
        if len(numbers) >= _MANY_LINES:  # Asking about each would take as long as sending it.
            with trio.move_on_after(_WARN_AFTER):
                await flusher.flush()
                if not flusher.has_failed:
                    continue
        for number, delivery in zip(numbers, deliveries, strict=True):
            await _wait(delivery, number)


async def _wait(delivery: Delivery, number: int) -> None:
    try:
        if not delivery.done:
            with trio.move_on_after(_WARN_AFTER) as waiting:
                await delivery.wait()
            if waiting.cancelled_caught:
                warn(f"Line {number} has not been acknowledged yet. Still trying.")
        await delivery.wait()
    except KafkaError as error:
        raise click.ClickException(f"Line {number} failed. {error}") from None
