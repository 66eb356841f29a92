"""Logging each change of settings, since a short retention or a low quota explains much later."""

import logging

from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.model import Config
from kafkalite.broker.metadata.value_kinds import ConfigType

logger = logging.getLogger(__name__)

_MAX_VALUE_LENGTH = 200  # a list of throttled replicas can take a megabyte
_QUOTAS = ("producer_byte_rate", "consumer_byte_rate", "request_percentage")


def log_changes(subject: str, before: Config, after: Config) -> None:
    if before != after:
        changes = (
            f"{name} from {_show(name, before.get(name))} to {_show(name, after.get(name))}"
            for name in sorted(before.keys() | after.keys())
            if before.get(name) != after.get(name)
        )
        logger.info("The settings of %s have changed: %s", subject, ", ".join(changes))


def _show(name: str, value: str | None) -> str:
    """A value is shown only if it is known to be no secret."""
    if value is None:
        return "unset"
    setting = config_keys.BY_TOPIC_NAME.get(name) or config_keys.BY_BROKER_NAME.get(name)
    if name not in _QUOTAS and (setting is None or setting.kind.type == ConfigType.PASSWORD):
        return "[hidden]"
    return repr(value[:_MAX_VALUE_LENGTH]) + ("..." if len(value) > _MAX_VALUE_LENGTH else "")
