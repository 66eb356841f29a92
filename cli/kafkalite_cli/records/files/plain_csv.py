"""CSV from anywhere. Each row becomes a JSON object of strings, since 007 need not be a number."""

from collections import Counter
from collections.abc import Iterable, Iterator

import msgspec

from kafkalite_cli.records.chunk import Chunk
from kafkalite_cli.records.files import exported_csv, lines
from kafkalite_cli.records.files.layout import Layout
from kafkalite_cli.records.files.lines import BadLine
from kafkalite_cli.records.files.non_data import data_rows
from kafkalite_cli.records.files.table import Table, find_table, plain_name


def read(blocks: Iterable[lines.Block], layout: Layout) -> Iterator[Chunk]:
    if (table := find_table(blocks, layout)) is None:
        return
    names = table.names
    if repeated := [name for name, count in Counter(filter(None, names)).items() if count > 1]:
        raise BadLine(table.header_line, f"has two columns named {lines.quote(repeated[0])}.")
    named = [at for at, name in enumerate(names) if name]
    nameless = [at for at, name in enumerate(names) if not name]
    key = _position(table, layout.key_column)
    value = _position(table, layout.value_column)
    time = _position(table, layout.timestamp_column)
    is_export = ",".join(filter(None, names)) == exported_csv.HEADER and not layout.columns

    def convert(cells: list[str]) -> lines.Row:
        if len(cells) <= named[-1] or any(map(str.strip, cells[len(names) :])):
            raise ValueError(
                f"has {len(cells)} cell{'s' * (len(cells) > 1)}, but the header on line "
                f"{table.header_line} has {named[-1] + 1}."
            )
        for at in nameless:
            if at < len(cells) and cells[at].strip():
                raise ValueError(f"has a cell in column {at + 1}, which the header does not name.")
        if is_export:
            return exported_csv.row([cells[at] for at in named])
        fields = {names[at]: cells[at] for at in named}
        if all(name == cell.strip('\ufeff" ') for name, cell in fields.items()):
            raise ValueError("repeats the header. Remove it.")
        return (
            None,
            None,
            None if time is None else layout.timestamp(cells[time]),
            None if key is None else cells[key].encode() or None,
            msgspec.json.encode(fields) if value is None else cells[value].encode(),
            (),
        )

    yield from lines.chunks(data_rows(table, layout), convert)


def _position(table: Table, name: str | None) -> int | None:
    if name is None:
        return None
    if name in table.names:
        return table.names.index(name)
    found = [at for at, each in enumerate(table.names) if plain_name(each) == plain_name(name)]
    if len(found) != 1:
        columns = ", ".join(map(lines.quote, table.names[:20]))
        raise BadLine(table.header_line, f"has no column {name!r}, only {columns}.")
    return found[0]
