"""Sends standard input to a topic, and stops at the first line that does not get there."""

import codecs
from contextlib import aclosing, suppress

import click
import trio

from kafkalite.client import Delivery, KafkaError, Producer
from kafkalite_cli.console_producer.lines import BadLine, LineParser
from kafkalite_cli.console_producer.stdin import read_lines
from kafkalite_cli.shared.command import warn

_WARN_AFTER = 3.0  # seconds of silence before saying that a line is held up
_FLUSH_TIMEOUT = 2.0  # the most that Ctrl-C waits for lines already read
_CHUNKS_IN_FLIGHT = 64

_Sent = dict[int, Delivery]  # by the number of the line


async def produce(producer: Producer, topic: str, parser: LineParser, sync: bool) -> None:
    sent, to_confirm = trio.open_memory_channel[_Sent](_CHUNKS_IN_FLIGHT)
    async with producer:
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(_confirm, to_confirm)
                with sent:
                    problem = await _send(producer, topic, parser, sync, sent)
                await _flush(producer)
        except BaseException:
            with trio.move_on_after(_FLUSH_TIMEOUT, shield=True) as flushing:
                await _flush(producer)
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
    number = 0
    async with aclosing(read_lines()) as chunks:
        async for lines in chunks:
            deliveries: _Sent = {}
            for line in lines:
                number += 1
                if number == 1 and line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                    return "The input is in UTF-16, whose lines would be cut wrongly. Use UTF-8."
                if parser.is_blank(line):
                    continue
                try:
                    headers, key, value = parser.parse(line)
                except BadLine as problem:
                    await sent.send(deliveries)
                    return f"Line {number} {problem}"
                deliveries[number] = await producer.send(topic, value, key=key, headers=headers)
                if sync:
                    await _wait(deliveries[number], number)
            await sent.send(deliveries)
    return None


async def _confirm(sent: trio.MemoryReceiveChannel[_Sent]) -> None:
    async for deliveries in sent:
        for number, delivery in deliveries.items():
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


async def _flush(producer: Producer) -> None:
    """Failures are left to `_wait`, which knows their line numbers."""
    with suppress(KafkaError):
        await producer.flush()
