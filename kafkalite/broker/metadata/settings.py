"""Looking a setting up through its layers: the topic, ZooKeeper, the broker's file, the default."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from kafkalite.broker.metadata.setting import Setting as Setting
from kafkalite.broker.metadata.value_kinds import MAX_LONG
from kafkalite.protocol.messages.describe_configs import ConfigSource

T = TypeVar("T")


@dataclass(frozen=True)
class Origin:
    """One place that gives a setting a value."""

    source: ConfigSource
    name: str
    text: str
    factor: int = 1


class Settings:
    """Immutable. Every value has been validated on its way in."""

    def __init__(self, layers: Mapping[ConfigSource, Mapping[str, str]]) -> None:
        self._layers = dict(sorted(layers.items()))  # Kafka numbers them by precedence
        self._values: dict[Setting[Any], Any] = {}
        self._given: dict[Setting[Any], Any] = {}

    @classmethod
    def static(cls, values: Mapping[str, str]) -> "Settings":
        return cls({ConfigSource.STATIC_BROKER_CONFIG: values})

    def with_dynamic(self, own: Mapping[str, str], shared: Mapping[str, str]) -> "Settings":
        dynamic = {
            ConfigSource.DYNAMIC_BROKER_CONFIG: own,
            ConfigSource.DYNAMIC_DEFAULT_BROKER_CONFIG: shared,
        }
        return Settings(self._layers | dynamic)

    def for_topic(self, config: Mapping[str, str]) -> "Settings":
        if not config:
            return self
        return Settings(self._layers | {ConfigSource.DYNAMIC_TOPIC_CONFIG: config})

    def with_defaults(self, defaults: Mapping[Setting[Any], object]) -> "Settings":
        """For describing the defaults that depend on the cluster or the topic."""
        values = {setting.name or "": str(value) for setting, value in defaults.items()}
        return Settings(self._layers | {ConfigSource.DEFAULT_CONFIG: values})

    def origins(self, setting: Setting[Any]) -> Iterator[Origin]:
        """Every value that the setting has been given, starting with the one in force."""
        for source, values in self._layers.items():
            if source == ConfigSource.DYNAMIC_TOPIC_CONFIG:
                if setting.topic_name and setting.topic_name in values:
                    yield Origin(source, setting.topic_name, values[setting.topic_name])
                continue
            for name, factor in setting.broker_names:
                if name in values:
                    yield Origin(source, name, values[name], factor)
                    if source == ConfigSource.DEFAULT_CONFIG:
                        return
        name = setting.name or setting.topic_name or ""
        yield Origin(ConfigSource.DEFAULT_CONFIG, name, setting.default)

    def is_set(self, setting: Setting[Any]) -> bool:
        return next(self.origins(setting)).source != ConfigSource.DEFAULT_CONFIG

    def given(self, setting: Setting[T]) -> T | None:
        """The value if someone has set it, for a setting whose default depends on the cluster."""
        if setting not in self._given:
            self._given[setting] = self[setting] if self.is_set(setting) else None
        value: T | None = self._given[setting]
        return value

    def text(self, setting: Setting[Any]) -> str:
        origin = next(self.origins(setting))
        if origin.factor == 1:
            return origin.text.strip()
        # A negative time means "never" in any unit.
        return str(min(max(int(origin.text.strip()) * origin.factor, -1), MAX_LONG))

    def __getitem__(self, setting: Setting[T]) -> T:
        value: T | None = self._values.get(setting)
        if value is None:
            value = self._values[setting] = setting.kind.parse(self.text(setting))
        return value
