"""CSV for a spreadsheet, which still keeps a record exactly."""

import base64
import codecs
import csv
import io
import re
from collections.abc import Sequence

import msgspec

from kafkalite.client import Record
from kafkalite.records.formats import is_text
from kafkalite_cli.records.files import exported_json, lines
from kafkalite_cli.shared.output import format_instant
from kafkalite_cli.shared.times import timestamp_ms

HEADER = "partition,partitions,offset,timestamp,key,key_as,value,value_as,headers"
# Without the mark, Excel takes the file to be in the machine's own code page.
START = codecs.BOM_UTF8 + HEADER.encode() + b"\r\n"

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
# What a spreadsheet would run, or show as something else. An apostrophe prevents that, and so must
# be put before one too.
_NOT_LEFT_AS_TEXT = re.compile(
    rf"""
    ['\s=+\-@\uff1d\uff0b\uff0d\uff20]  # a formula
    | (true|false)\s*$
    | (?!(0|[1-9]\d{{0,10}})\Z)  # Short whole numbers look the same,
      (?=\D*\d)([-+\d\s.,:/%()$€£¥et]|[ap]m|{_MONTH}){{1,400}}+$  # unlike other numbers and dates.
    """,
    re.IGNORECASE | re.VERBOSE,
)


def encode(records: Sequence[Record], partition_count: int) -> bytes:
    text = io.StringIO()
    # A spreadsheet may also cut at semicolons and tabs, and so find a formula in unquoted text.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(_cells(record, partition_count) for record in records)
    return text.getvalue().encode()


def _cells(record: Record, partition_count: int) -> list[object]:
    headers = exported_json.header_pairs(record.headers)
    return [
        *(record.partition, partition_count, record.offset, format_instant(record.timestamp)),
        *_cell_and_kind(record.key),
        *_cell_and_kind(record.value),
        msgspec.json.encode(headers).decode() if headers else "",
    ]


def _cell_and_kind(data: bytes | None) -> tuple[str, str]:
    if data is None:
        return "", "null"
    text, kind = (data, "text") if is_text(data) else (base64.b64encode(data), "base64")
    cell = text.decode()
    return f"'{cell}" if _NOT_LEFT_AS_TEXT.match(cell) else cell, kind


def row(cells: list[str]) -> lines.Row:
    partition, count, _, time, key, key_as, value, value_as, headers = cells
    try:
        pairs = msgspec.json.decode(headers or "[]", type=exported_json.HeaderPairs)
        return (
            msgspec.convert(count, exported_json.PartitionCount, strict=False),
            msgspec.convert(partition, exported_json.Partition, strict=False),
            msgspec.convert(-1 if time == "-1" else timestamp_ms(time), exported_json.Timestamp),
            _bytes(key, key_as),
            _bytes(value, value_as),
            exported_json.read_headers(pairs),
        )
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"is not a record as export writes it ({error}).") from None


def _bytes(cell: str, kind: str) -> bytes | None:
    match kind:
        case "text":
            return cell.removeprefix("'").encode()
        case "base64":
            return base64.b64decode(cell.removeprefix("'"), validate=True)
        case "null" if not cell:
            return None
    raise ValueError(f"{lines.quote(cell)} cannot be read as {lines.quote(kind)}")
