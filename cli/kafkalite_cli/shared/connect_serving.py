"""From a Kafka Connect worker's file to a running worker, for both of its commands."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kafkalite.net.security_settings import is_security_setting
from kafkalite_cli.shared import client_keys, connecting
from kafkalite_cli.shared.entries import Entry
from kafkalite_cli.shared.serving import Serve, ServerCommand, on_loopback

if TYPE_CHECKING:
    from kafkalite.connect._remote.files import ConnectorFile

_BOOTSTRAP, _OFFSET_FILE = "bootstrap.servers", "offset.storage.file.filename"
_HTTPS = "listeners.https."
_JVM_ONLY = ("plugin.path", "plugin.discovery", "internal.*.converter*", "metric*", "*.jmx.*")
_REFUSED = {
    "rest.extension.classes": "names Java classes. For a login, set authentication.users.file.",
    "admin.listeners": "is not offered: /admin is on the usual listeners. Remove it.",
}


def run_worker(command: str, connectors: Sequence[Path] | None, options: dict[str, Any]) -> None:
    """With no list of `connectors`, not even an empty one, the worker is one of a group."""
    server = ServerCommand(command, "connect", "Connect worker", "")
    server.run(partial(_prepare, connectors), **options)


def _prepare(files: Sequence[Path] | None, given: dict[str, Entry]) -> Serve:
    from kafkalite.connect._task.runtime import Runtime
    from kafkalite.connect._worker import providers, settings
    from kafkalite.connect._worker.secrets import Redactor
    from kafkalite.connect._worker.serve import serve
    from kafkalite.web.settings import HttpSettings

    if "connector.class" in given:
        raise given["connector.class"].error("is a connector's. Give the worker's file first.")
    given = connecting.file_settings() | given | connecting.flag_settings()
    kind = settings.DistributedSettings if files is None else settings.WorkerSettings
    with _with_origins(given):
        sources = providers.Providers(_texts(given))
        values = sources.values(_texts(given), is_limited=False)
        filled = providers.fill_in(_texts(given), values)
        given = {key: entry._replace(value=filled[key]) for key, entry in given.items()}
        rest = {k: entry for k, entry in given.items() if not k.startswith(providers.PREFIX)}
        http = _take_http_settings(rest)
        client = {k: rest.pop(k) for k in list(rest) if k == _BOOTSTRAP or is_security_setting(k)}
        arguments = client_keys.client_arguments(
            client, {_BOOTSTRAP: client_keys.ADMIN[_BOOTSTRAP]}
        )
        bootstrap, security = arguments["bootstrap"], arguments.get("security")
        for key, entry in rest.items():
            if key in _REFUSED and entry.value:
                raise entry.error(_REFUSED[key])
            is_known = kind.knows(key) or Runtime.knows(key)
            if not (is_known or any(fnmatchcase(key, pattern) for pattern in _JVM_ONLY)):
                entry.warn_unused(definition.key for definition in kind.definitions())
        own = kind.parse({key: entry.value for key, entry in rest.items() if kind.knows(key)})
        properties = _texts(rest | client)
        if isinstance(own, settings.DistributedSettings):
            properties |= own.for_tasks()
        else:
            _check_standalone(rest)
        runtime = Runtime(properties, bootstrap, security)
    redactor = Redactor()
    redactor.learn(filled, values)
    http_settings = HttpSettings(on_loopback(http), settings.DEFAULT_PORT)
    setup = settings.Setup(own, runtime, sources, http_settings, bootstrap, security)
    return partial(serve, setup, redactor, _read_connectors(files or ()))


def _texts(given: Mapping[str, Entry]) -> dict[str, str]:
    return {key: entry.value for key, entry in given.items()}


def _check_standalone(given: Mapping[str, Entry]) -> None:
    if not (_OFFSET_FILE in given and given[_OFFSET_FILE].value):
        raise click.ClickException(
            f"The worker's settings need {_OFFSET_FILE}: a file in which sources keep their place."
        )
    support = given.get("exactly.once.source.support")
    if support and support.value.lower() != "disabled":
        raise support.error("needs offsets in a topic. Use kl-connect-distributed, or remove it.")


def _take_http_settings(given: dict[str, Entry]) -> dict[str, str]:
    """Under the names that every server here has. They are taken out of `given`."""
    from kafkalite.web.settings import CLIENT_AUTHENTICATION, is_http_setting

    def take(key: str, default: str = "") -> str:
        return given.pop(key).value if key in given else default

    http = {k: take(k) for k in list(given) if is_http_setting(k) and not k.startswith("ssl.")}
    if "rest.port" in given or "rest.host.name" in given:  # from before `listeners`
        address = f"{take('rest.host.name')}:{take('rest.port', '8083')}"
        http.setdefault("listeners", f"http://{address}")
    if listeners := http.get("listeners"):
        lowered = re.sub(r"\w+://", lambda scheme: scheme[0].lower(), listeners)
        http["listeners"] = lowered.replace("://:", "://0.0.0.0:")
    if name := take("rest.advertised.host.name"):
        http["host.name"] = name
    tls = {key.removeprefix(_HTTPS): take(key) for key in list(given) if key.startswith(_HTTPS)}
    for key in "ssl.client.auth", CLIENT_AUTHENTICATION:
        if wanted := tls.pop(key, "") or take(key):
            http[CLIENT_AUTHENTICATION] = wanted
    if not tls and "https://" in http.get("listeners", ""):  # As in Java, they then serve both.
        tls = {key: entry.value for key, entry in given.items() if key.startswith("ssl.")}
    return http | tls


def _read_connectors(files: Sequence[Path]) -> dict[str, "ConnectorFile"]:
    from kafkalite.connect._remote.files import parse_connector

    found = {str(file): parse_connector(file.read_bytes(), str(file)) for file in files}
    for origin, connector in found.items():
        if not connector.config.get("name"):
            raise click.ClickException(f"{origin} has no name. Add one, such as name=orders.")
    return found


@contextmanager
def _with_origins(given: Mapping[str, Entry]) -> Iterator[None]:
    from kafkalite.connect._errors import ConfigError

    try:
        yield
    except ConfigError as error:
        lines = [
            f"{given[p.key].origin}: {p}" if p.key in given else str(p) for p in error.problems
        ]
        raise click.ClickException("\n".join(lines)) from None
