"""kl-sql-server, the counterpart of ksql-server-start and -stop."""

import os
import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kafkalite.net.security_settings import is_security_setting, split, uses_tls
from kafkalite_cli.shared import client_keys, connect_option, connecting, entries, schemas
from kafkalite_cli.shared.command import command
from kafkalite_cli.shared.entries import Entry
from kafkalite_cli.shared.serving import Serve, ServerCommand, on_loopback, server_options

if TYPE_CHECKING:
    from kafkalite.connect._remote.worker import ConnectWorker

_STREAMS, _CONNECT = "ksql.streams.", "ksql.connect."
_CLIENT_KEYS = {"bootstrap.servers": client_keys.ADMIN["bootstrap.servers"]}
# Each key's field in `Settings`, and how to read it.
_KEYS: client_keys.Keys = {
    "ksql.service.id": ("service_id", str.strip),
    "ksql.extension.dir": ("functions", split),
    "ksql.max.push.queries": ("max_push_queries", entries.whole_number(0)),
    "ksql.internal.topic.replicas": ("replication_factor", entries.whole_number(1)),
    "ksql.streams.state.dir": ("state_dir", lambda text: Path(text).expanduser().absolute()),
    "ksql.streams.session.timeout.ms": (
        "session_timeout",
        lambda text: entries.whole_number(100)(text) / 1000,
    ),
}
# ksqlDB's own file turns these on. Here they always are.
_ALWAYS = (
    "ksql.logging.processing.topic.auto.create",
    "ksql.logging.processing.stream.auto.create",
)


@command(
    example="""
    kl-sql-server --bootstrap-server localhost:9092
    kl-sql-server -daemon config/ksql-server.properties
    """
)
@server_options
@schemas.registry_option()
@connecting.config_option()
def main(**options: Any) -> None:
    """Run streaming SQL, and serve ksqlDB's API. FILE is a ksql-server.properties."""
    ServerCommand("kl-sql-server", "sql", "SQL server", _STREAMS).run(_prepare, **options)


def _prepare(given: dict[str, Entry]) -> Serve:
    from kafkalite.sql import SqlError
    from kafkalite.sql._settings import SETTINGS, read_settings
    from kafkalite.sql.server import DEFAULT_PORT, Settings, serve
    from kafkalite.web.settings import HttpSettings, is_http_setting

    client: dict[str, Entry] = {}
    registry: dict[str, Entry] = {}
    connect: dict[str, Entry] = {}
    own: dict[str, Entry] = {}
    defaults: dict[str, Any] = {}
    http = {key: entry.value for key, entry in given.items() if is_http_setting(key)}
    # A key with the prefix comes later, and so wins over the same one without.
    for key, entry in sorted(given.items(), key=lambda pair: pair[0].startswith(_STREAMS)):
        short = key.removeprefix(_STREAMS)
        if short == "bootstrap.servers":
            client[short] = entry._replace(value=re.sub(r"PLAINTEXT://", "", entry.value))
        elif is_security_setting(short) and (key not in http or _is_shared(key, given)):
            client[short] = entry._replace(key=short)
        elif key.startswith("ksql.schema.registry."):
            registry[key.removeprefix("ksql.")] = entry
        elif key.startswith(_CONNECT):
            connect[key.removeprefix(_CONNECT)] = entry
        elif short in SETTINGS:
            try:
                defaults |= read_settings({key: entry.value})
            except SqlError as error:
                raise entry.error(error.message.removeprefix(f"{key} ")) from None
        elif key not in http and not (key in _ALWAYS and entry.read(entries.boolean)):
            own[key] = entry
    values = entries.read_all(own, {key: kind for key, (_, kind) in _KEYS.items()})
    fields: dict[str, Any] = {name: values[k] for k, (name, _) in _KEYS.items() if k in values}
    client = connecting.file_settings() | client | connecting.flag_settings()
    fields |= client_keys.client_arguments(client, _CLIENT_KEYS)
    fields["registry"] = schemas.open_registry(
        registry | connecting.flag_settings(), is_needed=False
    )
    fields["connect"] = _worker(connect)
    if "https" not in http.get("listeners", ""):
        http = {key: value for key, value in http.items() if not _is_shared(key, given)}
    settings = Settings(HttpSettings(on_loopback(http), DEFAULT_PORT), defaults=defaults, **fields)
    return partial(serve, settings)


def _worker(given: dict[str, Entry]) -> "ConnectWorker | None":
    """`given` are the keys under ksql.connect. An empty address means that there is none."""
    usual = os.environ.get(connect_option.VARIABLE) or connect_option.USUAL_URL
    url = given.pop("url").value if "url" in given else usual
    login, file = None, given.pop("basic.auth.credentials.file", None)
    if source := given.pop("basic.auth.credentials.source", None):
        if not source.read(entries.one_of({"none": False, "file": True})):
            file = None
        elif not file:
            raise source.error(f"needs {_CONNECT}basic.auth.credentials.file too.")
    if file:
        found = entries.from_file(Path(file.value))
        if not found.keys() >= {"username", "password"}:
            raise file.error("must name a file with the keys username and password.")
        login = found["username"].value, found["password"].value
    tls = {key: given.pop(key).value for key in list(given) if key.startswith("ssl.")}
    for unused in given.values():
        unused.warn_unused([f"{_CONNECT}url"])
    return connect_option.open_worker(url, login, tls) if url else None


def _is_shared(key: str, given: dict[str, Entry]) -> bool:
    """As in ksqlDB, plain ssl.* keys are for the brokers too, if those are reached by TLS."""
    protocol = given.get(f"{_STREAMS}security.protocol") or given.get("security.protocol")
    is_for_either = key.startswith("ssl.") and key != "ssl.client.authentication"
    return is_for_either and protocol is not None and uses_tls(protocol.value.upper())
