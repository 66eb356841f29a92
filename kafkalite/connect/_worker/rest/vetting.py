"""Checks a configuration that has been submitted, before anything is done with it.

A caller may use a secret that it cannot read: a stored one by sending its mask back, or a config
provider's by a variable. It must not then be able to choose where that secret is sent.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from kafkalite.connect._errors import ConfigError, Problem
from kafkalite.connect._plugins import UnknownPlugin, find
from kafkalite.connect._settings import MASK
from kafkalite.connect._task.validation import Validation, validate
from kafkalite.connect._worker.config_state import Config
from kafkalite.connect._worker.jobs import Host
from kafkalite.connect._worker.providers import ALLOWED_ADDRESSES, Providers, fill_in
from kafkalite.connect._worker.secrets import Redactor, masked
from kafkalite.web.errors import HttpError

_MAX_NAME = 1000


def _keys_with(words: str) -> re.Pattern[str]:
    return re.compile(rf"(^|[._-])({words})($|[._-])", re.IGNORECASE)


_ADDRESS = _keys_with(r"urls?|uris?|host\w*|endpoints?|servers?|address(es)?|proxy")
# These decide who gets a secret, or how it travels. A database's driver takes options of any name.
_ROUTE = _keys_with(
    r"connector\.class|converter$|port|region|ssl\w*|tls|security|sasl"
    r"|^(connection|database|driver)(?!\.attempts$|.*\.ms$)"
)
# Settings whose values are used to connect, and never reach a record or a topic's name.
_CONNECTING = re.compile(
    r"(^|\.)(url|uri|host|hostname|endpoint|port|user|username|dbname|region|access\.key\.id)$"
)
_SECRET_OF_A_CLIENT = re.compile(
    r"(producer|consumer|admin)\.override\.(sasl\.jaas\.config|ssl\.key\.password|ssl\.keystore\.key)"
)
_CONVERTERS_LOGIN = re.compile(
    r"(key|value|header)\.converter\.(schema\.registry\.)?(url|basic\.auth\.user\.info)"
)


@dataclass(frozen=True)
class Verdict:
    config: Config  # with stored secrets in place of masks
    validation: Validation

    def require_valid(self) -> None:
        if errors := _errors(self.validation.problems):
            raise HttpError(
                f"Connector configuration is invalid and contains the following {len(errors)} "
                + "\n".join(["error(s):", *map(str, errors)])
                + "\nYou can also find the above list of errors at the endpoint "
                "`/connector-plugins/{connectorType}/config/validate`"
            )


def vet(host: Host, given: Config, stored: Config | None) -> Verdict:
    """`stored` is the connector's present config. This blocks, and may ask other systems."""
    providers, runtime, stored = host.setup.providers, host.setup.runtime, stored or {}
    shown = masked(stored)
    kept = {key for key, text in given.items() if MASK in text and text == shown.get(key)}
    config = given | {key: stored[key] for key in kept}
    is_trusted = config in host.trusted
    provided = {key for key, text in config.items() if providers.variables(text)}

    # All that can be is checked without the secrets. Otherwise a caller could have a guess quoted
    # in an error, and see whether it comes back masked.
    found = validate(given, runtime, trusted=is_trusted, live=False)
    problems = [
        *_check_name(given),
        *([] if is_trusted else _misuses(given, config, stored, providers, found)),
    ]
    unknown = {problem.key for problem in problems} | kept | provided
    problems += [it for it in found.problems if it.key not in unknown or not found.plugin]
    if _errors(problems):
        return Verdict(config, replace(found, problems=problems))
    try:
        values = providers.values(config)
    except ConfigError as error:
        return Verdict(config, replace(found, problems=error.problems))

    filled, redactor = fill_in(config, values), Redactor()
    redactor.learn(filled, values)
    found = validate(filled, runtime, trusted=is_trusted, live=not provided)
    if provided and not _errors(found.problems):
        found = validate(filled, runtime, trusted=is_trusted)
    elif not is_trusted:  # Such a message may quote any part of the value.
        vague = "The value that the config provider gives cannot be used here."
        problems = [Problem(it.key, vague) if it.key in provided else it for it in found.problems]
        found = replace(found, problems=problems)
    problems = [it._replace(message=redactor.redact(it.message)) for it in found.problems]
    return Verdict(config, replace(found, problems=problems))


def _errors(problems: Iterable[Problem]) -> list[Problem]:
    return [problem for problem in problems if not problem.is_warning]


def _check_name(config: Config) -> Iterator[Problem]:
    name = config.get("name", "")
    if (
        len(name) > _MAX_NAME
        or not name.isprintable()
        or name != name.strip()
        or name in (".", "..")
    ):
        rule = f"Use up to {_MAX_NAME} printable characters, with no blank at either end."
        yield Problem("name", rule)


def _misuses(
    given: Config, config: Config, stored: Config, providers: Providers, found: Validation
) -> Iterator[Problem]:
    rerouted = _rerouted(config, stored)
    for key, text in given.items():
        if MASK in text and config[key] == text:
            yield Problem(key, f"{MASK} stands only for a stored value, unchanged. Give it whole.")
        elif MASK in text and rerouted:
            message = f"Give it again: {rerouted[0]} has changed, so it could go somewhere else."
            yield Problem(key, message)
    new = [
        key
        for key, text in given.items()
        if providers.variables(text) and (rerouted or text != stored.get(key))
    ]
    if new and found.plugin:
        yield from _misplaced(new, config, providers, found)


def _misplaced(
    keys: list[str], config: Config, providers: Providers, found: Validation
) -> Iterator[Problem]:
    """Of the variables under `keys`. Only declared settings count, as a caller can name others."""
    secrets = {key for key in config if _SECRET_OF_A_CLIENT.fullmatch(key)}
    allowed = {key for key in config if _CONVERTERS_LOGIN.fullmatch(key)}
    for group, definition in found.definitions:
        names = [definition.key, *(definition.aliases if group == "Connector" else ())]
        if definition.is_secret:
            secrets.update(names)
        elif group == "Connector" and _CONNECTING.search(definition.key):
            allowed.update(names)
    for key in keys:
        for variable in providers.variables(config[key]):
            if limit := providers.missing_limit(variable):
                yield Problem(key, f"Over REST, {variable[0]} needs the worker to set {limit}.")
        if key not in secrets | allowed:
            message = "Over REST, a variable may stand only for a password, a login or an address."
            yield Problem(key, message)
    for key, text in config.items():
        is_provided = [it[0] for it in providers.variables(text)] == [text := text.strip()]
        is_listed = any(fnmatchcase(text, it) for it in providers.allowed_addresses)
        is_address = _ADDRESS.search(key) or ("://" in text and key not in secrets)
        if text and is_address and not (is_provided or is_listed):
            yield Problem(
                key,
                "A config provider's value could be sent there. Take the whole address from a "
                f"provider too, or add it to the worker's {ALLOWED_ADDRESSES}.",
            )


def _rerouted(config: Config, stored: Config) -> list[str]:
    """The changed settings that bear on where a secret goes."""
    own_texts = set()  # In somebody else's connector, any text could be an address.
    with suppress(UnknownPlugin):
        if not isinstance((plugin := find(stored.get("connector.class", ""))).target, str):
            texts = (it for it in plugin.definitions() if it.java_type in ("STRING", "LIST"))
            own_texts = {key for it in texts if not it.choices for key in (it.key, *it.aliases)}
    return [
        key
        for key in sorted(config.keys() | stored.keys())
        if config.get(key) != stored.get(key)
        if _ADDRESS.search(key)
        or "://" in config.get(key, "") + stored.get(key, "")
        or key in own_texts
        or _ROUTE.search(key)
    ]
