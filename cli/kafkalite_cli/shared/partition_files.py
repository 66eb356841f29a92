"""The JSON and CSV files in which users list partitions.

Records are deleted on their word, so anything that could mean two things is refused.
"""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import click

from kafkalite.client._model import TopicPartition
from kafkalite_cli.shared.flags import INT32, INT64

# New offsets by group. A file without groups has one entry, under None.
OffsetPlan = dict[str | None, dict[TopicPartition, int]]

_COLUMNS = ["group", "topic", "partition", "offset"]
# Spreadsheets in many locales save semicolons. Names may hold anything, so look between numbers.
_LAST_DELIMITER = re.compile(r'[0-9]"? *([,;\t]) *"?[0-9]+"?[,;\t ]*(?:[\r\n]|$)')
_HEADINGS_DELIMITER = re.compile(r'(?i)\b(?:topic|partition)"? *([,;\t]) *"?[a-z]')


def read_partitions(path: Path) -> list[TopicPartition]:
    return list(_read_entries(path, '{"topic": "T", "partition": 0}'))


def read_offsets(path: Path) -> dict[TopicPartition, int]:
    entries = _read_entries(path, '{"topic": "T", "partition": 0, "offset": 100}')
    return {
        partition: _number(f"{path}, {partition}", "offset", entry.get("offset"), -1, INT64)
        for partition, entry in entries.items()
    }


def read_assignment(path: Path) -> dict[TopicPartition, list[int]]:
    assignment = {}
    entries = _read_entries(path, '{"topic": "T", "partition": 0, "replicas": [1, 2]}')
    for partition, entry in entries.items():
        place, listed = f"{path}, {partition}", entry.get("replicas")
        if not (listed and isinstance(listed, list)):
            raise click.ClickException(f"{place}: replicas must list brokers, {_instead(listed)}.")
        assignment[partition] = [_number(place, "a replica", each, 0, INT32) for each in listed]
        _refuse_repeats(path, (f"broker {each} of {partition}" for each in assignment[partition]))
        if entry.get("log_dirs") not in (None, ["any"] * len(listed)):
            raise click.ClickException(
                f'{place}: log_dirs must say "any" for each replica, or be left out. A broker '
                "chooses the directory itself."
            )
    return assignment


def format_assignment(assignment: Mapping[TopicPartition, list[int]]) -> str:
    entries = [
        {"topic": topic, "partition": index, "replicas": ids, "log_dirs": ["any"] * len(ids)}
        for (topic, index), ids in sorted(assignment.items())
    ]
    return json.dumps({"version": 1, "partitions": entries}, separators=(",", ":"))


def read_topics(path: Path) -> list[str]:
    entries = enumerate(_read_list(path, "topics", '{"topic": "T"}'), start=1)
    topics = [_partition(f"{path}, entry {n}", entry.get("topic"), 0).topic for n, entry in entries]
    _refuse_repeats(path, topics)
    return topics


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
        partition = _partition(place, *cells[-3:-1])
        if partition in plan.setdefault(group, {}):
            raise click.ClickException(f"{place}: {partition} is listed twice. Keep one.")
        plan[group][partition] = _number(place, "offset", cells[-1], 0, INT64)
    if not plan:
        raise click.ClickException(f"{path} lists no partitions. Write TOPIC,PARTITION,OFFSET.")
    return plan


def _read_rows(path: Path) -> list[tuple[int, list[str]]]:
    """Each with its line number. Headings, if there are any, say where the columns are."""
    text = re.sub(r"\Asep=.(?=[\r\n])", "", _read_text(path))  # a line that Excel goes by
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
        if all(names.count(name) == 1 for name in _COLUMNS[1:]):
            columns = [names.index(name) for name in _COLUMNS if name in names]
            if "group" not in names and (others := set(names) - {*_COLUMNS, ""}):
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


def _read_list(path: Path, what: str, sample: str) -> list[dict[str, Any]]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        _refuse_repeats(path, (f'"{key}"' for key, _ in pairs))
        return dict(pairs)

    shape = f'Write it as {{"{what}": [{sample}]}}'
    try:
        document = json.loads(_read_text(path), object_pairs_hook=without_repeats)
    except (ValueError, RecursionError) as error:
        raise click.ClickException(f"{path} is not JSON: {error}. {shape}") from None
    listed = document.get(what) if isinstance(document, dict) else None
    if not (listed and isinstance(listed, list) and all(isinstance(e, dict) for e in listed)):
        raise click.ClickException(f"{path} lists no {what}. {shape}")
    _number(str(path), "version", document.get("version", 1), 1, 1)
    return listed


def _read_entries(path: Path, sample: str) -> dict[TopicPartition, dict[str, Any]]:
    listed = _read_list(path, "partitions", sample)
    partitions = [
        _partition(f"{path}, entry {number}", entry.get("topic"), entry.get("partition"))
        for number, entry in enumerate(listed, start=1)
    ]
    _refuse_repeats(path, partitions)
    return dict(zip(partitions, listed, strict=True))


def _refuse_repeats(path: Path, items: Iterable[object]) -> None:
    for item, count in Counter(items).items():
        if count > 1:
            raise click.ClickException(f"{path}: {item} is listed twice. Keep one.")


def _read_text(path: Path) -> str:
    data = path.read_bytes()
    try:
        return data.decode(json.detect_encoding(data))  # Windows writes BOMs and UTF-16.
    except UnicodeDecodeError:
        raise click.ClickException(f"{path} is not text in UTF-8. Save it as such.") from None


def _partition(place: str, topic: object, index: object) -> TopicPartition:
    if not (isinstance(topic, str) and topic.strip()):
        raise click.ClickException(f"{place}: topic must be a name, {_instead(topic)}.")
    return TopicPartition(topic.strip(), _number(place, "partition", index, 0, INT32))


def _number(place: str, name: str, value: object, least: int, most: int) -> int:
    digits = re.fullmatch(r"(-?[0-9]{1,19})(?:\.0)?", str(value).strip())  # pandas writes 5.0
    if digits and least <= int(digits[1]) <= most:
        return int(digits[1])
    allowed = least if least == most else f"a whole number from {least} up"
    raise click.ClickException(f"{place}: {name} must be {allowed}, {_instead(value)}.")


def _instead(value: object) -> str:
    return "but is missing" if value is None else f"not {json.dumps(value, ensure_ascii=False)}"
