"""The files that `import` reads and `export` writes. Each format is one entry of a table here."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from kafkalite.client import Record
from kafkalite_cli.records.chunk import Chunk
from kafkalite_cli.records.files import exported_csv, exported_json, plain_csv, plain_json
from kafkalite_cli.records.files.layout import Layout
from kafkalite_cli.records.files.lines import Block, whole_lines


class Output(NamedTuple):
    start: bytes
    encode: Callable[[Sequence[Record], int], bytes]  # given their topic's number of partitions


READERS: dict[str, Callable[[Iterable[Block], Layout], Iterator[Chunk]]] = {
    "records": exported_json.read,
    "json": plain_json.read,
    "csv": plain_csv.read,
}
OUTPUTS = {
    "records": Output(b"", exported_json.encode),
    "csv": Output(exported_csv.START, exported_csv.encode),
}


def read(blocks: Iterable[bytes], layout: Layout) -> Iterator[Chunk]:
    """Gives every record before a bad line, and then raises `BadLine`."""
    chunks = READERS[layout.format](whole_lines(blocks, layout.encoding), layout)
    return layout.encode(chunks) if layout.encode else chunks
