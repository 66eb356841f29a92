"""A connector's file: properties, or JSON as it is sent to the REST API."""

import codecs
import json
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from kafkalite.connect._errors import ConnectError
from kafkalite.system.properties import parse_properties

_STATES = ("RUNNING", "PAUSED", "STOPPED")
_AROUND_CONFIG = {"name", "config", "initial_state", "tasks", "type"}  # the last two are a reply's


class ConnectorFile(NamedTuple):
    config: dict[str, str]  # with `name`, if the file has one
    initial_state: str | None = None


def parse_connector(data: bytes, origin: str) -> ConnectorFile:
    """Its content tells its form. No message quotes a value, since it may be a password."""
    is_json = data.removeprefix(codecs.BOM_UTF8).lstrip().startswith((b"{", b"["))
    if is_json or origin.lower().endswith(".json"):
        found = _from_json(data, origin)
    else:
        found = ConnectorFile({k: v.value for k, v in parse_properties(data, origin).items()})
    if not found.config.get("connector.class", "").strip():
        is_workers = "bootstrap.servers" in found.config
        hint = " It looks like a worker's file, not a connector's." * is_workers
        raise ConnectError(f"{origin} has no connector.class.{hint}")
    if found.config["connector.class"].startswith(("'", '"')):
        raise ConnectError(f"{origin}: quotes would be a part of the values. Remove them.")
    return found


def _from_json(data: bytes, origin: str) -> ConnectorFile:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1 and "comment" not in key.lower():
                raise ConnectError(f"{origin}: {key} is given twice. Keep one.")
        return dict(pairs)

    try:  # Numbers stay as they are written, since every setting is text.
        document = json.loads(
            data,
            object_pairs_hook=without_repeats,
            parse_int=str,
            parse_float=str,
            parse_constant=str,
        )
    except UnicodeDecodeError:
        raise ConnectError(f"{origin} is not text in UTF-8. Save it as such.") from None
    except json.JSONDecodeError as error:
        place = f"{origin}, line {error.lineno}, column {error.colno}"
        raise ConnectError(f"{place}: this is not JSON. {_cause(error)}") from None
    except RecursionError:
        raise ConnectError(f"{origin} is nested too deeply to be a connector.") from None
    if not isinstance(document, dict):
        raise ConnectError(f'{origin} must hold one object, as {{"name": ..., "config": {{...}}}}.')
    if not isinstance(document.get("config"), dict):
        return ConnectorFile(_as_text(document, origin))

    config = _as_text(document["config"], origin)
    for key, name in _as_text(document | dict.fromkeys(_AROUND_CONFIG - {"name"}), origin).items():
        if key != "name":
            raise ConnectError(f'{origin}: {key} belongs inside "config".')
        if config.setdefault("name", name) != name:
            raise ConnectError(f"{origin} has two names, {name} and {config['name']}. Keep one.")
    state = document.get("initial_state")
    if state is not None and (state := str(state).upper()) not in _STATES:
        raise ConnectError(f"{origin}: initial_state must be one of {', '.join(_STATES)}.")
    return ConnectorFile(config, state)


def _as_text(values: Mapping[str, Any], origin: str) -> dict[str, str]:
    """JSON has no comments, so tutorials write them as keys such as `_comment`."""
    config = {}
    for key, value in values.items():
        if value is None or key.lower().startswith(("_comment", "//", "#")):
            continue
        if not isinstance(value, str | bool):
            raise ConnectError(f'{origin}: {key} must be text. Write a list as "a,b".')
        config[key.strip()] = str(value).lower() if isinstance(value, bool) else value
    return config


def _cause(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if rest.startswith(("//", "/*", "#")):
        return "It allows no comments."
    if rest.startswith("```"):
        return "Remove the lines with ```."
    if rest.startswith(("'", "\u2018", "\u201c")):
        return "Use plain double quotes."
    if before.endswith(",") and rest.startswith(("}", "]")):
        return "Remove the comma before this."
    return f"{error.msg.removesuffix(' at')}."
