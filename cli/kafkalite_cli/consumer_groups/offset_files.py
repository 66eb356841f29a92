"""The CSV file of offsets that --export writes and --from-file reads."""

import csv
import io
import re
from collections.abc import Mapping
from pathlib import Path

import click

from kafkalite.client import TopicPartition
from kafkalite_cli.shared.entries import read_text
from kafkalite_cli.shared.flags import INT64
from kafkalite_cli.shared.partition_files import read_number, read_partition

# New offsets by group. A file without groups has one entry, under None.
OffsetPlan = dict[str | None, dict[TopicPartition, int]]

COLUMNS = ["group", "topic", "partition", "offset"]
# Spreadsheets in many locales save semicolons. Names may hold anything, so look between numbers.
_LAST_DELIMITER = re.compile(r'[0-9]"? *([,;\t]) *"?[0-9]+"?[,;\t ]*(?:[\r\n]|$)')
_HEADINGS_DELIMITER = re.compile(r'(?i)\b(?:topic|partition)"? *([,;\t]) *"?[a-z]')


def read_plan(path: Path) -> OffsetPlan:
    plan: OffsetPlan = {}
    for line, cells in _read_rows(path):
        place = f"{path}, line {line}"
        group = cells[0] if len(cells) == 4 else None
        if len(cells) not in (3, 4) or (plan and (group is None) != (None in plan)):
            raise click.ClickException(
                f"{place}: write every line as TOPIC,PARTITION,OFFSET, or every line with "
                "GROUP, in front."
            )
        partition = read_partition(place, *cells[-3:-1])
        if partition in plan.setdefault(group, {}):
            raise click.ClickException(f"{place}: {partition} is listed twice. Keep one.")
        plan[group][partition] = read_number(place, "offset", cells[-1], 0, INT64)
    if not plan:
        raise click.ClickException(f"{path} lists no partitions. Write TOPIC,PARTITION,OFFSET.")
    return plan


def _read_rows(path: Path) -> list[tuple[int, list[str]]]:
    """Each with its line number. Headings, if there are any, say where the columns are."""
    text = re.sub(r"\Asep=.(?=[\r\n])", "", read_text(path))  # a line that Excel goes by
    found = _LAST_DELIMITER.search(text) or _HEADINGS_DELIMITER.search(text)
    delimiter = found[1] if found else ","
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise click.ClickException(f"{path}, line {reader.line_num}: {error}.") from None
    rows = [(line, cells) for line, cells in rows if any(cells)]
    filled = sorted({index for _, cells in rows for index, cell in enumerate(cells) if cell})
    columns, width, data = None, 0, []
    for line, cells in rows:
        names = [cell.lower() for cell in cells]
        if all(names.count(name) == 1 for name in COLUMNS[1:]):
            columns = [names.index(name) for name in COLUMNS if name in names]
            if "group" not in names and (others := set(names) - {*COLUMNS, ""}):
                raise click.ClickException(
                    f"{path}: the column {min(others)!r} may hold groups. Call it group, or "
                    "remove it."
                )
            width = len(names)
        elif columns is None:
            data.append((line, [cells[i] for i in filled if i < len(cells)]))
        elif any(cells[width:]):
            raise click.ClickException(f"{path}, line {line} has more cells than headings.")
        else:
            data.append((line, [cells[i] if i < len(cells) else "" for i in columns]))
    return data


def format_plan(plan: Mapping[str, Mapping[TopicPartition, int]], *, with_groups: bool) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [group, *partition, offset][0 if with_groups else 1 :]
        for group, offsets in plan.items()
        for partition, offset in offsets.items()
    )
    return text.getvalue()
