"""What the formats share: whole lines of UTF-8, and the way a bad one is named."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from kafkalite.records.escapes import visible
from kafkalite_cli.records.chunk import Chunk, Headers

T = TypeVar("T")

MAX_LINE_BYTES = 128 * 1024 * 1024

# As `Chunk` has them, after the place.
Row = tuple[int | None, int | None, int | None, bytes | None, bytes | None, Headers]

_ROWS_PER_CHUNK = 2000
_BYTES_PER_CHUNK = 1024 * 1024
_ARCHIVES = b"PK\3\4", b"\xd0\xcf\x11\xe0", b"\x1f\x8b"  # zip and xlsx, xls, gzip
_OTHER_ENCODING = "Save the file as UTF-8, or name its --encoding, such as cp1252 or utf-16."


class BadLine(Exception):
    def __init__(self, number: int, problem: str) -> None:
        super().__init__(visible(f"Line {number} {problem}"))  # A parser may quote the file.


class Block(NamedTuple):
    numbers: range  # of the lines that end in a line feed
    data: bytes


def whole_lines(blocks: Iterable[bytes], encoding: str | None) -> Iterator[Block]:
    """The same bytes as UTF-8 with no byte order mark, cut only after line feeds."""
    pieces: list[bytes] = []
    mark, size, number = codecs.BOM_UTF8, 0, 1
    if encoding:
        blocks = (text.encode() for text in codecs.iterdecode(blocks, encoding))
    try:
        for block in blocks:
            if end := block.rfind(b"\n") + 1:
                count = len(block) - len(block.replace(b"\n", b""))  # thrice as fast as `count`
                data = b"".join([*pieces, memoryview(block)[:end]]).removeprefix(mark)
                yield Block(range(number, number + count), data)
                pieces, mark, size, number = [], b"", 0, number + count
            pieces.append(block[end:])
            if (size := size + len(block) - end) > MAX_LINE_BYTES:
                raise BadLine(number, f"is longer than {MAX_LINE_BYTES >> 20} MiB.")
    except UnicodeError:
        raise BadLine(number, f"or a later one is not text in {encoding}.") from None
    if rest := b"".join(pieces).removeprefix(mark):
        yield Block(range(number, number), rest)


def as_text(line: bytes) -> str:
    if line.startswith(_ARCHIVES):
        raise ValueError("begins a workbook or a compressed file. Save it as CSV, or unpack it.")
    try:
        if b"\0" not in line[:2]:  # UTF-16 has one there
            return line.decode()
    except UnicodeDecodeError:
        pass
    raise ValueError(f"is not text in UTF-8. {_OTHER_ENCODING}")


def numbered(block: Block) -> Iterator[tuple[int, bytes]]:
    """The lines that are not blank."""
    for number, line in enumerate(block.data.splitlines(), block.numbers.start):
        if line := line.strip():
            yield number, line


def chunks(items: Iterable[tuple[int, T]], convert: Callable[[T], Row]) -> Iterator[Chunk]:
    """`convert` raises a ValueError that completes "Line 7 ..."."""
    rows: list[tuple[int, *Row]] = []
    size = 0
    problem = None
    try:
        for number, item in items:
            try:
                row = convert(item)
            except ValueError as error:
                raise BadLine(number, str(error)) from None
            rows.append((number, *row))
            size += len(row[4] or b"")
            if len(rows) == _ROWS_PER_CHUNK or size > _BYTES_PER_CHUNK:
                yield Chunk._make([*zip(*rows, strict=True), None])
                rows, size = [], 0
    except BadLine as error:
        problem = error
    if rows:
        yield Chunk._make([*zip(*rows, strict=True), None])
    if problem:
        raise problem


def json_problem(line: bytes, error: Exception) -> str:
    """Why a line could not be decoded."""
    if isinstance(error, RecursionError):
        return "is nested too deeply."
    if line in (b"[", b"{") or line.startswith(b"[{"):
        return (
            "begins a JSON document, but each line must be a whole object. "
            "jq -c '.[]' makes such lines of an array."
        )
    advice = " For CSV, add --format csv." if re.match(rb"[^{]*[,;\t]", line) else ""
    return f"is not a JSON object ({str(error).removeprefix('JSON is malformed: ')}).{advice}"


def quote(text: str) -> str:
    return repr(text if len(text) <= 60 else f"{text[:60]}...")
