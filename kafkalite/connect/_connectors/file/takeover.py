"""The place in a file that a Java worker's offset stands for.

Java's source counts UTF-16 characters, but after a restart it skips that many bytes and counts on
from there. So its position is only taken for characters if the topic bears that out.
"""

import json
from contextlib import suppress
from itertools import product

from kafkalite.connect import DataError, Schema, SourceContext, SourceRecord


def after_characters(descriptor: int, position: int) -> tuple[int, str] | None:
    """The byte at which a line ends after so many characters, and that line."""
    place = count = 0
    with open(
        descriptor, encoding="utf-8", errors="surrogateescape", newline="", closefd=False
    ) as text:
        for line in text:
            data = line.encode(errors="surrogateescape")
            place += len(data)
            count += len(data.decode(errors="replace").encode("utf-16-le")) // 2
            if count >= position:
                return (place, line.rstrip("\r\n")) if count == position else None
    return None


def is_last_sent(context: SourceContext, topic: str, line: str) -> bool:
    """Whether a partition ends with the line, as text or in JSON."""
    with suppress(DataError):
        topic = context.topic_for(SourceRecord(topic, line, Schema("string"))) or topic
    if not any(context.settled_ends(topic).values()) or not (consumer := context.consumer()):
        return False
    last = {}
    with consumer:
        for count, record in enumerate(consumer.read(topic)):
            last[record.partition] = record.value or b""
            if count % 10_000 == 0:
                context.wait(0)
    forms = line, json.dumps(line, ensure_ascii=False)
    endings = [f"{form}{end}".encode(errors="replace") for form, end in product(forms, ["", "}"])]
    return any(value.endswith(tuple(endings)) for value in last.values())
