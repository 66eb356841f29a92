"""Records on their way to a terminal: what `find` and `tail` print."""

from collections.abc import Sequence
from typing import BinaryIO

from kafkalite.records import formats
from kafkalite.records.escapes import visible
from kafkalite.records.registered import Schemas
from kafkalite.records.scan import Match, Scan
from kafkalite_cli.records.files import exported_json
from kafkalite_cli.shared import stdout
from kafkalite_cli.shared.output import format_instant

_MAX_PADDING = 40


async def write(data: bytes, file: BinaryIO) -> None:
    """JSON and CSV let through some characters that would command a terminal."""
    if file.isatty():
        data = visible(data.decode("utf-8-sig").replace("\r\n", "\n")).encode()
    await stdout.write(data, file)


def as_json(scan: Scan, matches: Sequence[Match], partition_count: int) -> bytes:
    """Lines that `import` reads, unless a format was chosen."""
    query = scan.query
    lines = exported_json.as_lines([match.record for match in matches], partition_count)
    for line, (record, state) in zip(lines, matches, strict=True):
        if state != "committed":
            line.state = state
        if query.key_format != "auto" and record.key is not None:
            line.key = formats.read(record.key, query.key_format, scan.schemas)[1]
        if query.value_format != "auto" and record.value is not None:
            line.value = formats.read(record.value, query.value_format, scan.schemas)[1]
    return exported_json.encode_lines(lines)


class Table:
    """Rows are printed as they are found, so a column can only widen."""

    def __init__(self) -> None:
        self._widths: list[int] = []

    def __call__(self, scan: Scan, matches: Sequence[Match], partition_count: int) -> bytes:
        rows = [_cells(scan, match) for match in matches]
        if not self._widths:
            state = [] if scan.query.read_committed else ["STATE"]
            rows.insert(0, ["PARTITION", "OFFSET", "TIME", *state, "KEY", "VALUE", "HEADERS"])
            self._widths = [0] * len(rows[0])
        self._widths = [
            min(max(width, *map(len, column)), _MAX_PADDING)
            for width, column in zip(self._widths, zip(*rows, strict=True), strict=True)
        ]
        lines = ("  ".join(map(str.ljust, row, self._widths)).rstrip() for row in rows)
        return "".join(f"{line}\n" for line in lines).encode()


def _cells(scan: Scan, match: Match) -> list[str]:
    record, query = match.record, scan.query
    return [
        *(str(record.partition), str(record.offset), format_instant(record.timestamp)),
        *([] if query.read_committed else [match.state]),
        _cell(record.key, query.key_format, scan.schemas),
        _cell(record.value, query.value_format, scan.schemas),
        ", ".join(f"{_one_line(name)}={_cell(data, 'auto')}" for name, data in record.headers),
    ]


def _cell(data: bytes | None, format: formats.Choice, schemas: Schemas | None = None) -> str:
    return "null" if data is None else _one_line(formats.read(data, format, schemas)[1])


def _one_line(text: str) -> str:
    return visible(text).replace("\n", r"\u000a").replace("\t", r"\u0009")
