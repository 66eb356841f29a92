"""Checking settings on their way in: from a file, from a client, or from ZooKeeper."""

from collections.abc import Iterable, Mapping
from typing import Any

from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.control import ConfigEdit
from kafkalite.broker.metadata.model import Config
from kafkalite.broker.metadata.settings import Setting, Settings
from kafkalite.broker.metadata.value_kinds import ConfigType, split_list
from kafkalite.protocol.errors import ApiError, ErrorCode

SET, DELETE, APPEND, SUBTRACT = range(4)


def value_problem(setting: Setting[Any], name: str, text: str) -> str | None:
    try:
        setting.kind.parse(text.strip())
    except ValueError:
        return (
            f"Invalid value {text[:100]!r} for configuration {name}: "
            f"it must be {setting.kind.allowed}."
        )
    return None


def nearest_name(name: str, known: Iterable[str]) -> str | None:
    import difflib  # slow to import, and seldom needed

    return next(iter(difflib.get_close_matches(name[:100].lower(), known, n=1, cutoff=0.8)), None)


def suggestion(name: str, entity_type: str = "brokers") -> str:
    """Many settings have one name on a topic and another on a broker, and people mix them up.

    One that has no effect is never suggested: following the hint would seem to work.
    """
    effective = [setting for setting in config_keys.SETTINGS if setting.doc]
    on_topic = {s.topic_name: s.topic_name for s in effective if s.topic_name}
    on_broker = {each: each for s in effective for each, _ in s.broker_names}
    if entity_type == "topics":
        right_names = {n: s.topic_name for s in effective for n, _ in s.broker_names} | on_topic
    else:
        right_names = {s.topic_name or "": s.name for s in effective} | on_broker
    nearest = nearest_name(name, right_names)
    return f" Did you mean {meant}?" if nearest and (meant := right_names[nearest]) else ""


def dynamic_setting(entity_type: str, name: str) -> Setting[Any]:
    """The setting of this name that a topic or a running broker can be given."""
    known = config_keys.BY_TOPIC_NAME if entity_type == "topics" else config_keys.BY_BROKER_NAME
    if name not in known:
        raise ApiError(
            ErrorCode.INVALID_CONFIG,
            f"Unknown {entity_type[:-1]} config name: {name[:100]}."
            + suggestion(name, entity_type),
        )
    if not known[name].live:
        raise ApiError(
            ErrorCode.INVALID_REQUEST,
            f"Cannot update {name} dynamically. Set it in the broker's file, and restart.",
        )
    return known[name]


def check_config(entity_type: str, config: Mapping[str, str]) -> None:
    for name, text in config.items():
        if problem := value_problem(dynamic_setting(entity_type, name), name, text):
            is_topic = entity_type == "topics"  # Kafka has a different code for each
            code = ErrorCode.INVALID_CONFIG if is_topic else ErrorCode.INVALID_REQUEST
            raise ApiError(code, problem)
    if entity_type == "topics":
        settings = Settings({}).for_topic(config)
        min_lag_ms = settings[config_keys.MIN_COMPACTION_LAG_MS]
        if min_lag_ms > settings[config_keys.MAX_COMPACTION_LAG_MS]:
            raise ApiError(
                ErrorCode.INVALID_CONFIG,
                "min.compaction.lag.ms must not be above max.compaction.lag.ms.",
            )


def edit_config(entity_type: str, config: Config, edits: Iterable[ConfigEdit]) -> Config:
    edited = dict(config)
    for edit in edits:
        if edit.operation == DELETE:  # what is not there is gone already, whatever its name
            edited.pop(edit.name, None)
            continue
        if edit.value is None:
            raise ApiError(
                ErrorCode.INVALID_REQUEST, f"Null value not supported for: {edit.name[:100]}"
            )
        setting = dynamic_setting(entity_type, edit.name)
        if edit.operation == SET:
            edited[edit.name] = edit.value
        elif edit.operation not in (APPEND, SUBTRACT):
            raise ApiError(ErrorCode.INVALID_REQUEST, f"There is no operation {edit.operation}.")
        elif setting.kind.type != ConfigType.LIST:
            raise ApiError(
                ErrorCode.INVALID_CONFIG, f"Cannot append or subtract: {edit.name} is not a list."
            )
        else:
            items = split_list(edited.get(edit.name, setting.default))
            given = split_list(edit.value)
            if edit.operation == APPEND:
                edited[edit.name] = ",".join(dict.fromkeys(items + given))
            else:
                edited[edit.name] = ",".join(item for item in items if item not in given)
    check_config(entity_type, edited)
    return edited
