"""Kafka's `${provider:path:key}` variables, which keep secrets out of a file of client settings."""

import re
from collections.abc import Mapping

from kafkalite.system.config_providers import CLASSES, VARIABLE
from kafkalite_cli.shared import entries
from kafkalite_cli.shared.entries import Entry

_PROVIDERS = "config.providers"


def resolve_variables(settings: Mapping[str, Entry]) -> dict[str, Entry]:
    if _PROVIDERS not in settings:
        return dict(settings)
    rest = dict(settings)
    declared = {name.strip() for name in rest.pop(_PROVIDERS).value.split(",")}
    classes = {name: rest.pop(f"{_PROVIDERS}.{name}.class", None) for name in declared}

    def resolve(entry: Entry) -> Entry:
        def look_up(variable: re.Match[str]) -> str:
            if not (provider := classes.get(variable[1])):
                return variable[0]
            for key, limit in rest.items():
                if key.startswith(f"{_PROVIDERS}.{variable[1]}.param."):
                    raise limit.error("cannot be enforced. Remove it.")
            value = provider.read(entries.java_class(CLASSES))(variable[2] or "", variable[3])
            if value is None:
                raise entry.error(f"needs {variable[0]}, which is not set.")
            return value

        return entry._replace(value=VARIABLE.sub(look_up, entry.value))

    return {key: resolve(entry) for key, entry in rest.items()}
