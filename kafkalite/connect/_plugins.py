"""The connectors, converters, transforms and predicates that a configuration may name.

A name is only ever looked up in a table. It is never taken for a module to import.
"""

import logging
import pkgutil
import typing
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any, Literal

import kafkalite
from kafkalite.connect._connector import Connector, Sink, Source
from kafkalite.connect._data import builtin
from kafkalite.connect._data.plugins import Converter, Predicate, Transform
from kafkalite.connect._errors import ConnectError
from kafkalite.connect._settings import Definition, Settings, did_you_mean
from kafkalite.system.extras import require_extra

logger = logging.getLogger(__name__)

Kind = Literal["source", "sink", "converter", "transformation", "predicate"]

ENTRY_POINTS = "kafkalite.connect"
_HOME = "kafkalite.connect._connectors."
_BASES: dict[Kind, type] = {
    "source": Source,
    "sink": Sink,
    "converter": Converter,
    "transformation": Transform,
    "predicate": Predicate,
}
_SUFFIXES = ("Connector", "Converter", "Transformation", "Predicate")
_BUILT_IN: dict[Kind, dict[str, str]] = {
    "source": {
        "org.apache.kafka.connect.file.FileStreamSourceConnector": _HOME + "file:FileSource",
        "io.confluent.connect.jdbc.JdbcSourceConnector": _HOME + "jdbc:JdbcSource",
        "io.debezium.connector.postgresql.PostgresConnector": _HOME + "postgres:PostgresSource",
    },
    "sink": {
        "org.apache.kafka.connect.file.FileStreamSinkConnector": _HOME + "file:FileSink",
        "io.confluent.connect.jdbc.JdbcSinkConnector": _HOME + "jdbc:JdbcSink",
        "io.confluent.connect.s3.S3SinkConnector": _HOME + "storage:S3Sink",
        "io.confluent.connect.hdfs.HdfsSinkConnector": _HOME + "storage:HdfsSink",
    },
    "converter": builtin.CONVERTERS,
    "transformation": builtin.TRANSFORMS,
    "predicate": builtin.PREDICATES,
}


class UnknownPlugin(ConnectError):
    """No plugin has the name, or it cannot be loaded."""


@dataclass(frozen=True)
class Plugin:
    name: str
    kind: Kind
    version: str
    target: str | type  # "module:attribute", until it is needed

    @classmethod
    def of(cls, target: Any, name: str, version: str = "undefined") -> "Plugin":
        for kind, base in _BASES.items():
            if isinstance(target, type) and issubclass(target, base):
                return cls(name, kind, version, target)
        raise TypeError(f"{target!r} is no Source, Sink, Converter, Transform or Predicate")

    def load(self) -> Any:
        if not isinstance(self.target, str):
            return self.target
        try:
            if self.target.startswith(_HOME) and not self.target.startswith(_HOME + "file:"):
                require_extra("connect", self.name)
            return pkgutil.resolve_name(self.target)
        except ImportError as error:
            raise UnknownPlugin(str(error)) from error

    def settings_class(self) -> type[Settings]:
        loaded = self.load()
        if issubclass(loaded, Connector):
            return loaded.settings_class()  # type: ignore[no-any-return]
        return typing.get_type_hints(loaded)["settings"]  # type: ignore[no-any-return]

    def definitions(self) -> tuple[Definition, ...]:
        return self.settings_class().definitions()


def installed() -> list[Plugin]:
    """This imports the plugins that other packages bring, to learn their kinds."""
    plugins = list(_built_in())
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            plugins.append(_from_entry_point(entry))
        except UnknownPlugin as error:
            logger.warning("%s", error)
    return plugins


def find(name: str, *kinds: Kind) -> Plugin:
    """By its whole name or, as in Java, by the last part, with or without "Connector"."""
    name, kinds = name.strip(), kinds or tuple(_BASES)
    plugins = [plugin for plugin in _built_in() if plugin.kind in kinds]
    found = [plugin for plugin in plugins if name in _spellings(plugin.name)]
    entries = () if found else entry_points(group=ENTRY_POINTS)
    found += [_from_entry_point(entry) for entry in entries if name in _spellings(entry.name)]
    found = [plugin for plugin in found if plugin.kind in kinds]
    found = [plugin for plugin in found if plugin.name == name] or found
    if len(found) == 1:
        return found[0]
    if found:
        raise UnknownPlugin(f"{name} could be any of: {', '.join(p.name for p in found)}.")
    what = "connector" if "source" in kinds else kinds[0]
    names = sorted(plugin.name for plugin in installed() if plugin.kind in kinds)
    short = [_spellings(one)[1] for one in names]
    hint = did_you_mean(name.rpartition(".")[2], short)
    raise UnknownPlugin(
        f"No {what} called {name[:200]!r} is installed.{hint} There are: {', '.join(short)}."
    )


def _built_in() -> Iterator[Plugin]:
    for kind, targets in _BUILT_IN.items():
        for name, target in targets.items():
            yield Plugin(name, kind, kafkalite.__version__, target)


def _from_entry_point(entry: Any) -> Plugin:
    try:
        return Plugin.of(entry.load(), entry.name, entry.dist.version)
    except Exception as error:
        raise UnknownPlugin(
            f"The plugin {entry.name} ({entry.value}) cannot be loaded: {error!r}"
        ) from error


def _spellings(name: str) -> list[str]:
    simple = name.rpartition(".")[2]
    return [name, simple, *(simple.removesuffix(suffix) for suffix in _SUFFIXES)]
