"""kl-schema-registry, the counterpart of Confluent's schema-registry-start and -stop."""

import re
from functools import partial
from typing import Any

from kafkalite.net.security_settings import is_security_setting
from kafkalite_cli.shared import client_keys, connecting, entries
from kafkalite_cli.shared.command import command
from kafkalite_cli.shared.entries import Entry
from kafkalite_cli.shared.serving import Serve, ServerCommand, on_loopback, server_options

_STORE = "kafkastore."
_LEVELS = ["none", *(a + b for a in ("backward", "forward", "full") for b in ("", "_transitive"))]
_LEVEL = entries.one_of({name: name.upper() for name in _LEVELS})
# Each key's field in `Settings`, and how to read it.
_KEYS: client_keys.Keys = {
    "kafkastore.topic": ("topic", str.strip),
    "kafkastore.topic.replication.factor": ("replication_factor", entries.whole_number(1)),
    "avro.compatibility.level": ("level", _LEVEL),
    "schema.compatibility.level": ("level", _LEVEL),
    "mode.mutability": ("can_change_mode", entries.boolean),
}
_CLIENT_KEYS = {"bootstrap.servers": client_keys.ADMIN["bootstrap.servers"]}


@command(
    example="""
    kl-schema-registry --bootstrap-server localhost:9092
    kl-schema-registry -daemon config/schema-registry.properties
    """
)
@server_options
@connecting.config_option()
def main(**options: Any) -> None:
    """Serve Confluent's schema registry API. FILE is a schema-registry.properties."""
    server = ServerCommand("kl-schema-registry", "registry", "schema registry", _STORE)
    server.run(_prepare, **options)


def _prepare(given: dict[str, Entry]) -> Serve:
    from kafkalite.registry.server import DEFAULT_PORT, Settings, serve
    from kafkalite.web.settings import HttpSettings, is_http_setting

    client = connecting.file_settings()
    http: dict[str, str] = {}
    own = {}
    for key, entry in given.items():
        short = key.removeprefix(_STORE)
        if key == f"{_STORE}bootstrap.servers":  # Confluent's may say PLAINTEXT://HOST:PORT.
            client[short] = entry._replace(value=re.sub(r"[A-Z_]+://", "", entry.value))
        elif key != short and is_security_setting(short):
            client[short] = entry._replace(key=short)
        elif is_http_setting(key):
            http[key] = entry.value
        elif key == f"{_STORE}connection.url" and f"{_STORE}bootstrap.servers" not in given:
            raise entry.error(f"is ZooKeeper's address. Give {_STORE}bootstrap.servers instead.")
        elif key != "debug":  # It is in Confluent's own file. Our log always has the details.
            own[key] = entry
    _require_protocol(given.get(f"{_STORE}bootstrap.servers"), client)
    values = entries.read_all(own, {key: kind for key, (_, kind) in _KEYS.items()})
    fields: dict[str, Any] = {name: values[k] for k, (name, _) in _KEYS.items() if k in values}
    fields |= client_keys.client_arguments(client | connecting.flag_settings(), _CLIENT_KEYS)
    return partial(serve, Settings(HttpSettings(on_loopback(http), DEFAULT_PORT), **fields))


def _require_protocol(addresses: Entry | None, client: dict[str, Entry]) -> None:
    found = re.search(r"(SSL|SASL_\w+)://", addresses.value) if addresses else None
    if addresses and found and "security.protocol" not in client:
        raise addresses.error(f"asks for {found[1]}. Set {_STORE}security.protocol to that too.")
