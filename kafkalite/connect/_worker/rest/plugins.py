"""The installed plugins, their settings, and the verdict on a configuration, as REST has them."""

from functools import partial
from http import HTTPStatus
from typing import Any

from kafkalite.connect._plugins import Plugin, UnknownPlugin, find, installed
from kafkalite.connect._settings import Definition, Settings
from kafkalite.connect._task.settings import SinkSettings, SourceSettings
from kafkalite.connect._worker.config_state import Config
from kafkalite.connect._worker.jobs import Host, in_thread
from kafkalite.connect._worker.rest.vetting import vet
from kafkalite.connect._worker.secrets import masked
from kafkalite.web.errors import HttpError

Json = dict[str, Any]

_KINDS = ("sink", "source", "transformation", "predicate", "converter")  # in Java's order
_COMMON: dict[str, type[Settings]] = {"source": SourceSettings, "sink": SinkSettings}
_CLASS = "connector.class"


async def listed(*, connectors_only: bool) -> list[Json]:
    plugins = sorted(await in_thread(installed), key=lambda it: (_KINDS.index(it.kind), it.name))
    return [
        {"class": plugin.name, "type": plugin.kind, "version": plugin.version}
        for plugin in plugins
        if plugin.kind in ("sink", "source") or not connectors_only
    ]


async def definitions(name: str) -> list[Json]:
    def describe() -> list[Json]:
        try:
            plugin = find(name)
        except UnknownPlugin:
            raise HttpError(f"Unknown plugin {name}.", HTTPStatus.NOT_FOUND) from None
        common = _COMMON.get(plugin.kind)
        found = [("Common", it) for it in common.definitions()] if common else []
        found += [("Connector" if common else "", it) for it in plugin.definitions()]
        return list(_definitions(found).values())

    return await in_thread(describe)


def _definitions(found: list[tuple[str, Definition]]) -> dict[str, Json]:
    return {
        it.key: {
            "name": it.key,
            "type": it.java_type,
            "required": it.is_required,
            "default_value": it.default_text,
            "importance": "HIGH" if it.is_required else "MEDIUM",
            "documentation": it.doc,
            "group": group or None,
            "width": "NONE",
            "display_name": it.key,
            "dependents": [],
            "order": order,
        }
        for order, (group, it) in enumerate(found, 1)
    }


async def validate(host: Host, name: str, config: Config) -> Json:
    connector = host.mode.config.connectors.get(config.get("name", ""))
    stored = connector.config if connector else None
    return await in_thread(partial(_validate, host, name, {_CLASS: name} | config, stored))


def _connector(name: str) -> Plugin:
    try:
        return find(name, "source", "sink")
    except UnknownPlugin as error:
        raise HttpError(str(error)) from None


def _validate(host: Host, name: str, config: Config, stored: Config | None) -> Json:
    if _connector(config[_CLASS]) != _connector(name):
        raise HttpError(
            f"Included connector type {config[_CLASS]} does not match request type {name}"
        )
    validation, shown = vet(host, config, stored).validation, masked(config)
    known = _definitions(validation.definitions)
    choices = {it.key: list(it.choices) for _, it in validation.definitions}
    configs = []
    for key in dict.fromkeys([*known, *(problem.key for problem in validation.problems)]):
        problems = [problem for problem in validation.problems if problem.key == key]
        value = {
            "name": key,
            "value": shown.get(key, known[key]["default_value"] if key in known else None),
            "recommended_values": choices.get(key, []),
            "errors": [problem.message for problem in problems if not problem.is_warning],
            "visible": True,
        }
        if warnings := [problem.message for problem in problems if problem.is_warning]:
            value["warnings"] = warnings
        configs.append({"definition": known.get(key), "value": value})
    return {
        "name": config[_CLASS],
        "error_count": sum(not problem.is_warning for problem in validation.problems),
        "groups": list(dict.fromkeys(group for group, _ in validation.definitions if group)),
        "configs": configs,
    }
