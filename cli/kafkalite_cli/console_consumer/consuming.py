"""Prints records from a consumer. A group commits only what has reached standard output."""

from dataclasses import dataclass
from typing import Any, Literal

import click
import trio

from kafkalite.client import BadRecordError, Consumer, LookupNeeded, Record, TopicPartition
from kafkalite_cli.console_consumer.deserializers import Undecodable
from kafkalite_cli.console_consumer.end_check import EndCheck, Source
from kafkalite_cli.console_consumer.formatters import Formatter
from kafkalite_cli.shared import stdout
from kafkalite_cli.shared.command import warn
from kafkalite_cli.shared.committing import finish_last_records

_RECORDS_PER_WRITE = 5000


@dataclass
class Printer:
    formatter: Formatter
    limit: float
    timeout: float
    skips_errors: bool
    count: int = 0

    async def run(self, consumer: Consumer, end: EndCheck) -> None:
        while self.count < self.limit:
            wanted = int(min(self.limit - self.count, _RECORDS_PER_WRITE))
            try:
                records = await consumer.poll(timeout=self.timeout, max_records=wanted)
                records = records or await end.overdue_records(consumer, wanted)
            except BadRecordError as error:
                self._skip_or_fail(str(error))
                await consumer.seek(error.partition, error.next_offset)
                continue
            if not records:
                return
            await self._print(records)
        await finish_last_records(consumer)

    async def _print(self, records: list[Record]) -> None:
        try:
            text = await self._format(records)
        except Undecodable as error:
            if len(records) > 1:  # Halving finds the record, and prints those before it.
                await self._print(records[: len(records) // 2])
                await self._print(records[len(records) // 2 :])
                return
            place = f"offset {records[0].offset} of {records[0].topic_partition}"
            self._skip_or_fail(f"Cannot print {place}: {error}.")
        else:
            await stdout.write(text)
        self.count += len(records)

    async def _format(self, records: list[Record]) -> bytes:
        while True:
            try:
                return self.formatter(records)
            except LookupNeeded as needed:
                await trio.to_thread.run_sync(needed.action, abandon_on_cancel=True)

    def _skip_or_fail(self, problem: str) -> None:
        if not self.skips_errors:
            raise click.ClickException(f"{problem} Add --skip-message-on-error to go past it.")
        warn(problem)


async def consume(
    arguments: dict[str, Any],
    source: Source,
    start: int | Literal["earliest", "latest"] | None,
    printer: Printer,
) -> None:
    consumer: Consumer = Consumer(**arguments)
    async with consumer:
        if isinstance(source, TopicPartition):
            await consumer.assign([source])
            if start is not None:
                await consumer.seek(source, start)
        else:
            await consumer.subscribe(source if isinstance(source, str) else source.pattern())
        try:
            await printer.run(consumer, EndCheck(source, arguments))
        except trio.Cancelled:
            _report(printer)
            raise
    _report(printer)


def _report(printer: Printer) -> None:
    click.echo(f"Processed a total of {printer.count} messages", err=True)
