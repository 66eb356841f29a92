"""Reading the files in which users list partitions.

Records are deleted on their word, so anything that could mean two things is refused.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from kafkalite.client import TopicPartition
from kafkalite_cli.shared.flags import INT32


def read_list(path: Path, what: str, sample: str) -> list[dict[str, Any]]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        refuse_repeats(path, (f'"{key}"' for key, _ in pairs))
        return dict(pairs)

    shape = f'Write it as {{"{what}": [{sample}]}}'
    try:
        document = json.loads(path.read_bytes(), object_pairs_hook=without_repeats)
    except UnicodeDecodeError:
        raise click.ClickException(f"{path} is not text in UTF-8. Save it as such.") from None
    except (ValueError, RecursionError) as error:
        raise click.ClickException(f"{path} is not JSON: {error}. {shape}") from None
    listed = document.get(what) if isinstance(document, dict) else None
    if not (listed and isinstance(listed, list) and all(isinstance(e, dict) for e in listed)):
        raise click.ClickException(f"{path} lists no {what}. {shape}")
    read_number(str(path), "version", document.get("version", 1), 1, 1)
    return listed


def read_entries(path: Path, sample: str) -> dict[TopicPartition, dict[str, Any]]:
    listed = read_list(path, "partitions", sample)
    partitions = [
        read_partition(f"{path}, entry {number}", entry.get("topic"), entry.get("partition"))
        for number, entry in enumerate(listed, start=1)
    ]
    refuse_repeats(path, partitions)
    return dict(zip(partitions, listed, strict=True))


def refuse_repeats(path: Path, items: Iterable[object]) -> None:
    for item, count in Counter(items).items():
        if count > 1:
            raise click.ClickException(f"{path}: {item} is listed twice. Keep one.")


def read_partition(place: str, topic: object, index: object) -> TopicPartition:
    if not (isinstance(topic, str) and topic.strip()):
        raise click.ClickException(f"{place}: topic must be a name, {instead(topic)}.")
    return TopicPartition(topic.strip(), read_number(place, "partition", index, 0, INT32))


def read_number(place: str, name: str, value: object, least: int, most: int) -> int:
    digits = re.fullmatch(r"(-?[0-9]{1,19})(?:\.0)?", str(value).strip())  # pandas writes 5.0
    if digits and least <= int(digits[1]) <= most:
        return int(digits[1])
    allowed = least if least == most else f"a whole number from {least} up"
    raise click.ClickException(f"{place}: {name} must be {allowed}, {instead(value)}.")


def instead(value: object) -> str:
    return "but is missing" if value is None else f"not {json.dumps(value, ensure_ascii=False)}"
