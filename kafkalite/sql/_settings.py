"""The properties that SET changes, and the variables that DEFINE does."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kafkalite.sql._errors import Position, SqlError, did_you_mean, listed
from kafkalite.sql._formats import FORMATS
from kafkalite.sql._syntax.statements import Define, Set

Settings = Mapping[str, Any]

KEY_FORMAT = "ksql.persistence.default.format.key"
VALUE_FORMAT = "ksql.persistence.default.format.value"
WRAP_SINGLE_VALUES = "ksql.persistence.wrap.single.values"
TOPIC_PREFIX = "ksql.output.topic.name.prefix"
TABLE_SCANS = "ksql.query.pull.table.scan.enabled"
EMIT_FINAL = "ksql.suppress.enabled"
LOG_RECORDS = "ksql.logging.processing.rows.include"
OFFSET_RESET = "auto.offset.reset"


def one_of(*choices: str) -> Callable[[str], str]:
    def choose(text: str) -> str:
        for choice in choices:
            if choice.upper() == text.strip().upper():
                return choice
        raise ValueError(f"must be {listed(choices, 'or')}")

    return choose


def boolean(text: str) -> bool:
    return one_of("true", "false")(text) == "true"


def integer(least: int, below: int = 2**31) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not (text.strip().removeprefix("-").isdecimal() and len(text) < 25):
            raise ValueError("must be a whole number")
        if not least <= int(text) < below:
            raise ValueError(f"must be from {least} to {below - 1}")
        return int(text)

    return read


class Setting(NamedTuple):
    read: Callable[[str], Any]
    """Raises ValueError, with words that follow the setting's name."""
    default: Any = None


SETTINGS = {
    OFFSET_RESET: Setting(one_of("earliest", "latest"), "latest"),
    "cache.max.bytes.buffering": Setting(integer(0, 2**63), 10_000_000),
    "commit.interval.ms": Setting(integer(1), 100),
    "processing.guarantee": Setting(
        one_of("exactly_once_v2", "exactly_once", "at_least_once"), "exactly_once_v2"
    ),
    "num.standby.replicas": Setting(integer(0, 10), 0),
    EMIT_FINAL: Setting(boolean, True),
    KEY_FORMAT: Setting(one_of(*FORMATS), "KAFKA"),
    VALUE_FORMAT: Setting(one_of(*FORMATS)),
    WRAP_SINGLE_VALUES: Setting(boolean),
    TOPIC_PREFIX: Setting(str, ""),
    TABLE_SCANS: Setting(boolean, True),
    LOG_RECORDS: Setting(boolean, False),
    "ksql.functions.collect_list.limit": Setting(integer(1)),
    "ksql.functions.collect_set.limit": Setting(integer(1)),
}
DEFAULTS: Settings = {name: setting.default for name, setting in SETTINGS.items()}


def setting_name(name: str, at: Position | None = None) -> str:
    """ksqlDB takes the names of Kafka Streams' settings with a prefix or without."""
    plain = name.removeprefix("ksql.streams.")
    if plain not in SETTINGS:
        raise SqlError(f"There is no property {name}.{did_you_mean(plain, SETTINGS)}", at)
    return plain


def read_settings(given: Mapping[str, object], at: Position | None = None) -> dict[str, Any]:
    settings = {}
    for written, value in given.items():
        name = setting_name(written, at)
        try:
            settings[name] = SETTINGS[name].read(str(value))
        except ValueError as error:
            raise SqlError(f"{written} {error}, not {str(value)[:50]!r}.", at) from None
    return settings


@dataclass
class Session:
    """What one user's statements have set. `parse` takes the variables."""

    settings: dict[str, Any] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)

    def run(self, statement: Set | Define) -> None:
        match statement:
            case Set(name, None):
                self.settings.pop(setting_name(name, statement.at), None)
            case Set(name, value):
                self.settings |= read_settings({name: value}, statement.at)
            case Define(name, str(value)):
                self.variables[name] = value
            case Define(name):
                self.variables.pop(name, None)
