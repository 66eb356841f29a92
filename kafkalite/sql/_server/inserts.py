"""Rows that a client sends: INSERT ... VALUES, and the JSON lines of /inserts-stream."""

from collections.abc import Sequence
from typing import Any

import trio

from kafkalite.client import Delivery, KafkaError, Producer
from kafkalite.sql._catalogue.sources import Source, find_source
from kafkalite.sql._engine import Engine
from kafkalite.sql._errors import SqlError
from kafkalite.sql._inserts import Insertion, check_writable, column_type, insertion
from kafkalite.sql._server.replies import error_body
from kafkalite.sql._syntax.statements import Name
from kafkalite.sql._values.compounds import Convert
from kafkalite.sql._values.documents import from_document, parse_json


async def send(producer: Producer, row: Insertion) -> Delivery:
    return await producer.send(row.topic, row.value, key=row.key, timestamp=row.timestamp)


def find_target(engine: Engine, written: str) -> Source:
    sources = engine.catalogue.sources
    target = find_source(sources, Name(_name(written, sources)))
    check_writable(target)
    return target


async def insert_lines(
    engine: Engine, producer: Producer, target: Source, lines: Sequence[bytes]
) -> list[dict[str, Any]]:
    """An acknowledgement for each row, up to the first that does not fit. No later one is sent."""
    rows, refusal = await trio.to_thread.run_sync(_read_rows, engine, target, lines)
    deliveries = []
    try:
        for row in rows:
            deliveries.append(await send(producer, row))
    except KafkaError as error:
        refusal = error
    acks = []
    for number, delivery in enumerate(deliveries):
        try:
            await delivery.wait()
            acks.append({"status": "ok", "seq": number})
        except KafkaError as error:
            acks.append(_failed(number, error))
    return [*acks, _failed(len(acks), refusal)] if refusal else acks


def _failed(number: int, error: Exception) -> dict[str, Any]:
    body, _ = error_body(error)
    return {**body, "status": "error", "seq": number}


def _read_rows(
    engine: Engine, target: Source, lines: Sequence[bytes]
) -> tuple[list[Insertion], Exception | None]:
    rows: list[Insertion] = []
    readers: dict[str, tuple[str, Convert]] = {}
    for line in lines:
        try:
            rows.append(insertion(target, _read_row(target, line, readers), engine.schemas))
        except SqlError as error:
            return rows, error
    return rows, None


def _read_row(
    target: Source, line: bytes, readers: dict[str, tuple[str, Convert]]
) -> dict[str, Any]:
    row: dict[str, Any] = {}
    name = "The row"
    try:
        if not isinstance(document := parse_json(line), dict):
            raise ValueError("it must be a JSON object")
        for written, value in document.items():
            if written not in readers:
                name = _name(written, target.types)
                readers[written] = name, from_document(column_type(target, name))
            name, read = readers[written]
            if name in row:
                raise ValueError("it is given twice")
            row[name] = read(value)
    except ValueError as error:
        raise SqlError(f"{name}: {error}.") from None
    return row


def _name(written: str, known: Any) -> str:
    """As in SQL, case counts only in quotes. But a name that is exactly right needs none."""
    if len(written) > 1 and written[0] == written[-1] and written[0] in '`"':
        return written[1:-1]
    return written if written in known else written.upper()
