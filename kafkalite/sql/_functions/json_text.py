"""Functions of JSON that is held in a STRING."""

import functools
import re
from decimal import Decimal
from typing import Any

from kafkalite.sql._functions.definitions import Binding, Section
from kafkalite.sql._values.compounds import Convert
from kafkalite.sql._values.documents import as_string, json_text, parse_json, to_document
from kafkalite.sql._values.limits import check_length, weight
from kafkalite.system.java.numbers import quoted

section = Section("JSON")
_STEP = re.compile(r"""\.?\[(?:(-?\d{1,18})|"([^"]*)"|'([^']*)')\]|\.(?:"([^"]*)"|([^.\[]+))""")


@functools.lru_cache(maxsize=256)
def _steps(path: str) -> list[str]:
    if not path.startswith("$"):
        raise ValueError(f"the path {quoted(path)} must begin with $")
    steps = []
    at = 1
    while at < len(path):
        if not (match := _STEP.match(path, at)):
            raise ValueError(f"the path {quoted(path)} cannot be read from character {at + 1}")
        steps.append(match[match.lastindex or 0])
        at = match.end()
    return steps


@section("EXTRACTJSONFIELD(json STRING, path STRING) -> STRING", fails=True)
def extract(json: str, path: str) -> str | None:
    """The value at a path such as `$.a.b[0]` or `$["a.b"]`, or NULL. Indexes count from 0.

    EXTRACTJSONFIELD('{"sizes": [{"cm": 1.50}]}', '$.sizes[0].cm') gives "1.50"
    """
    found = parse_json(json)
    for step in _steps(path):
        if isinstance(found, list) and step.isdecimal() and int(step) < len(found):
            found = found[int(step)]
        elif isinstance(found, dict) and step in found:
            found = found[step]
        else:
            return None
    return None if found is None else as_string(found)


@section("IS_JSON_STRING(text STRING) -> BOOLEAN", nulls=True)
def is_json(text: str | None) -> bool:
    """Whether a text is valid JSON.

    IS_JSON_STRING('{"a": }') gives false
    """
    try:
        parse_json(text or "")
    except ValueError:
        return False
    return True


@section("JSON_ARRAY_CONTAINS(json STRING, value C) -> BOOLEAN", nulls=True)
def array_contains(json: str | None, value: Any) -> bool:
    """Whether a text is a JSON array that holds the value.

    JSON_ARRAY_CONTAINS('[1, "2"]', 1) gives true
    JSON_ARRAY_CONTAINS('[1, "2"]', 2) gives false
    """
    try:
        items = parse_json(json or "")
    except ValueError:
        return False
    wanted = Decimal(repr(value)) if isinstance(value, float) else value
    return isinstance(items, list) and any(
        item == wanted and isinstance(item, bool) == isinstance(wanted, bool) for item in items
    )


@section("JSON_ARRAY_LENGTH(json STRING) -> INTEGER", fails=True)
def array_length(json: str) -> int | None:
    """How many items a JSON array has. NULL for other JSON.

    JSON_ARRAY_LENGTH('[1, [2, 3]]') gives 2
    """
    return len(array) if isinstance(array := parse_json(json), list) else None


@section("JSON_ITEMS(json STRING) -> ARRAY<STRING>", fails=True)
def items(json: str) -> list[str] | None:
    """The items of a JSON array, each as JSON. NULL for other JSON.

    JSON_ITEMS('[1, [2, 3]]') gives ["1","[2,3]"]
    """
    return [*map(json_text, array)] if isinstance(array := parse_json(json), list) else None


@section("JSON_KEYS(json STRING) -> ARRAY<STRING>", fails=True)
def keys(json: str) -> list[str] | None:
    """The keys of a JSON object. NULL for other JSON.

    JSON_KEYS('{"a": 1, "b": {"c": 2}}') gives ["a","b"]
    """
    return list(found) if isinstance(found := parse_json(json), dict) else None


@section("JSON_RECORDS(json STRING) -> MAP<STRING, STRING>", fails=True)
def records(json: str) -> dict[str, str] | None:
    """The entries of a JSON object, with each value as JSON. NULL for other JSON.

    JSON_RECORDS('{"a": 1, "b": [2]}') gives {"a":"1","b":"[2]"}
    """
    found = parse_json(json)
    return {k: json_text(v) for k, v in found.items()} if isinstance(found, dict) else None


@section("JSON_CONCAT(json STRING...) -> STRING", fails=True)
def concat(*texts: str) -> str:
    """Merges objects, where the last of a repeated key wins. Anything else is joined as arrays.

    JSON_CONCAT('[1, 2]', '3') gives "[1,2,3]"
    JSON_CONCAT('{"a": 1}', '{"a": 2}') = '{"a":2}' gives true
    """
    check_length(sum(map(len, texts)))
    parts = [parse_json(text) for text in texts]
    if all(isinstance(part, dict) for part in parts):
        return json_text({key: value for part in parts for key, value in part.items()})
    return json_text([x for part in parts for x in (part if isinstance(part, list) else [part])])


@section("TO_JSON_STRING(value ANY) -> STRING", nulls=True, by_type=True, fails=True)
def to_json(call: Binding) -> Convert:
    """Any value as JSON. Times are in ISO 8601, and bytes in base64.

    TO_JSON_STRING(ARRAY[1.50, NULL]) gives "[1.50,null]"
    """
    document = to_document(call.arguments[0])

    def write(value: Any) -> str:
        check_length(weight(value))
        return json_text(document(value))

    return write
