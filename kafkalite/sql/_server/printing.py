"""PRINT: a topic's records as lines of text, in whatever format each seems to have."""

from datetime import UTC, datetime, timedelta

from kafkalite.client import Admin, Consumer, Record
from kafkalite.records import formats
from kafkalite.records.escapes import visible
from kafkalite.records.registered import Schemas
from kafkalite.sql._engine import Engine
from kafkalite.sql._errors import SqlError, did_you_mean
from kafkalite.sql._server.replies import RowReply
from kafkalite.sql._syntax.statements import Print

_EPOCH = datetime.fromtimestamp(0, UTC)
_LAST_MS = 253_402_300_799_999  # of the year 9999
_BREAKS = str.maketrans({"\n": r"\n", "\t": r"\t"})
_FORMATS = {
    "json": "JSON",
    "text": "KAFKA_STRING",
    "avro": "AVRO",
    "json-schema": "JSON_SR",
    "protobuf": "PROTOBUF",
}


async def print_topic(statement: Print, engine: Engine, admin: Admin, reply: RowReply) -> None:
    topic, topics = statement.topic, await admin.list_topics(include_internal=True)
    if topic not in topics:
        raise SqlError(f"There is no topic {topic}.{did_you_mean(topic, topics)}", statement.at)
    sources = engine.catalogue.sources.values()
    window = next((each.window for each in sources if each.topic == topic), None)
    schemas = Schemas(engine.schemas) if engine.schemas else None
    printer = _Printer(reply, schemas, (1 if window.size_ms else 2) if window else 0)
    seen, left = 0, statement.limit
    async with Consumer(admin, offset_reset="earliest", fetch_size=1024 * 1024) as consumer:
        await consumer.subscribe(topic)
        if not statement.from_beginning:
            for partition, end in (await consumer.end_offsets()).items():
                await consumer.seek(partition, end)
        await reply.flush(even_if_empty=True)
        while left != 0:
            polled, step = await consumer.poll(), statement.interval or 1
            records = polled[-seen % step :: step][:left]
            seen += len(polled)
            if schemas:
                await schemas.learn(records)
            for record in records:
                printer.add(record)
            left = left and left - len(records)
            await reply.flush()


class _Printer:
    """`bounds` is how many of a window's times, of eight bytes each, follow every key."""

    def __init__(self, reply: RowReply, schemas: Schemas | None, bounds: int) -> None:
        self._reply, self._schemas, self._bounds = reply, schemas, bounds
        self._formats: dict[str, str] = {}

    def add(self, record: Record) -> None:
        key, value = self._key(record.key), self._text("Value", record.value)
        where = f"partition: {record.partition}"
        line = f"rowtime: {_time(record.timestamp)}, key: {key}, value: {value}, {where}"
        self._reply.add_line(line.encode())

    def _key(self, data: bytes | None) -> str:
        size = 8 * self._bounds
        if not (size and data and len(data) >= size):
            return self._text("Key", data)
        end = int.from_bytes(data[-16:-8]) if self._bounds == 2 else "-"
        return f"[{self._text('Key', data[:-size])}@{int.from_bytes(data[-8:])}/{end}]"

    def _text(self, part: str, data: bytes | None) -> str:
        if data is None:
            return "<null>"
        name, text = formats.read(data, "auto", self._schemas)
        numbers = "KAFKA_INT" if len(data) == 4 else "KAFKA_BIGINT"
        format = numbers if name == "integer" else _FORMATS.get(name, "unknown")
        if self._reply.route == "query" and self._formats.get(part) != format:
            self._formats[part] = format
            self._reply.add_line(f"{part} format: {format}".encode())
        return visible(text).translate(_BREAKS)


def _time(milliseconds: int) -> str:
    if not 0 <= milliseconds <= _LAST_MS:
        return "N/A"
    moment = _EPOCH + timedelta(milliseconds=milliseconds)
    return f"{moment:%Y/%m/%d %H:%M:%S}.{milliseconds % 1000:03} Z"
