"""kl-schema-registry, the counterpart of Confluent's schema-registry-start and -stop."""

import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kafkalite.net.security_settings import BadSetting, is_secret, is_security_setting
from kafkalite.system.extras import require_extra
from kafkalite_cli.shared import client_keys, connecting, entries, flags
from kafkalite_cli.shared.command import command, warn
from kafkalite_cli.shared.entries import Entry
from kafkalite_cli.shared.signals import run_until_signalled
from kafkalite_cli.shared.stopping import stop_recorded

if TYPE_CHECKING:
    from kafkalite.registry.server import Settings

_KIND, _NOUN = "registry", "schema registry"
_STORE = "kafkastore."
_READY = "The schema registry is at "
_START_TIMEOUT_S = 600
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
@click.argument("file", required=False, type=click.Path(path_type=Path))
@connecting.bootstrap_option()
@flags.pairs("--override", "overrides", "Use this setting instead of the file's. May be repeated.")
@click.option("-daemon", "--daemon", is_flag=True, help="Run in the background; return when ready.")
@click.option("--stop", is_flag=True, help="Stop the one started from FILE, or else all of yours.")
def main(file: Path | None, overrides: tuple[str, ...], daemon: bool, stop: bool) -> None:
    """Serve Confluent's schema registry API. FILE is a schema-registry.properties."""
    if stop:
        if given := flags.given("--override", "--bootstrap-server", "--daemon"):
            raise click.UsageError(f"--stop starts nothing, so it does not go with {given[0]}.")
        return stop_recorded(_KIND, _NOUN, file)
    require_extra("registry", "The schema registry")
    given_here = entries.from_flag("--override", overrides)
    for key in given_here:
        if is_secret(key.removeprefix(_STORE)):
            raise click.ClickException(f"Put {key} in the file: every user can see a command line.")
    settings = _read_settings(entries.from_file(file) | given_here)
    name = file or Path("schema-registry")
    return _start_daemon(name, overrides) if daemon else _serve(name, settings)


def _serve(file: Path, settings: "Settings") -> None:
    from kafkalite.broker.process.log_format import log_to_stderr
    from kafkalite.registry.server import serve
    from kafkalite.system.processes import Process, records

    log_to_stderr()
    records.remember(_KIND, file, Process.of(os.getpid()))
    run_until_signalled(lambda: serve(settings, lambda urls: click.echo(_READY + ", ".join(urls))))


def _start_daemon(file: Path, overrides: tuple[str, ...]) -> None:
    from kafkalite.system.processes import records, spawn
    from kafkalite_cli.shared.command import TYPED_ARGUMENTS

    typed = click.get_current_context().meta[TYPED_ARGUMENTS]
    arguments = [each for each in typed if each not in ("-daemon", "--daemon")]
    program = [sys.executable, "-P", "-m", "kafkalite_cli", "kl-schema-registry"]
    log = records.log_path(_KIND, file, *overrides)
    child = spawn([*program, *arguments], log=log, detach=True)
    try:
        if not child.wait_until(lambda: _READY in child.output(), _START_TIMEOUT_S):
            errors = re.findall("(?m)^Error: (.*)", child.output())
            raise click.ClickException(errors[-1] if errors else f"It did not start. See {log}")
    except BaseException:
        child.kill()
        raise
    click.echo(f"{re.findall(f'{_READY}.*', child.output())[0]} (pid {child.process.pid}).")
    click.echo(f"Log: {log}")


def _read_settings(given: dict[str, Entry]) -> "Settings":
    from kafkalite.registry.server import DEFAULT_PORT, Settings
    from kafkalite.web.settings import HttpSettings, is_http_setting

    client = {"bootstrap.servers": connecting.default_address()}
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
    try:
        return Settings(HttpSettings(_on_loopback(http), DEFAULT_PORT), **fields)
    except BadSetting as error:
        origin = f"{given[error.name].origin}: " if error.name in given else ""
        raise click.ClickException(f"{origin}{error}") from None


def _require_protocol(addresses: Entry | None, client: dict[str, Entry]) -> None:
    found = re.search(r"(SSL|SASL_\w+)://", addresses.value) if addresses else None
    if addresses and found and "security.protocol" not in client:
        raise addresses.error(f"asks for {found[1]}. Set {_STORE}security.protocol to that too.")


def _on_loopback(http: dict[str, str]) -> dict[str, str]:
    """Confluent's own file listens on every address with no login. It should still start."""
    listeners = http.get("listeners", "")
    if re.fullmatch(r"http://0\.0\.0\.0:\d+/?", listeners) and not (
        http.keys() - {"listeners", "host.name"}
    ):
        warn("Listening on 127.0.0.1 only. Other addresses need authentication.users.file.")
        return http | {"listeners": listeners.replace("0.0.0.0", "127.0.0.1")}
    return http
