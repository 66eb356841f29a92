"""kl-configs, the counterpart of kafka-configs.sh."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from kafkalite.client import BrokerError, ConfigInfo
from kafkalite_cli.configs import quotas, users
from kafkalite_cli.shared import connecting, entries, flags
from kafkalite_cli.shared.command import command
from kafkalite_cli.shared.connecting import FILE
from kafkalite_cli.shared.entries import Entry
from kafkalite_cli.shared.output import print_json
from kafkalite_cli.shared.partitions import live_racks

if TYPE_CHECKING:
    from kafkalite.client import Admin

Kind = Literal["topic", "broker"]

_DEFAULTS = ""  # the name under which all brokers' defaults are kept
_ONLY_FOUR_KINDS = "only topics, brokers, users and clients have settings."
_QUOTAS = re.compile(r"(\s*\w+_(rate|percentage)\s*(=[^,]*)?(,|$))+")
_CHANGES = ("--add-config", "--add-config-file", "--delete-config")


@command(
    example="""
    kl-configs --alter --topic first_topic --add-config retention.ms=3600000
    kl-configs --describe --entity-type topics --entity-name first_topic
    kl-configs --alter --user alice --add-config SCRAM-SHA-512
    kl-configs --alter --client importer --add-config producer_byte_rate=1048576
    """
)
@connecting.bootstrap_option()
@flags.switch("--describe", "Print the settings that have been changed.")
@flags.switch("--alter", "Change settings, while the cluster runs.")
@click.option(
    "--entity-type",
    "entity_types",
    multiple=True,
    metavar="TYPE",
    help="One of topics, brokers, users and clients, or the last two.",
)
@click.option(
    "--entity-name", "entity_names", multiple=True, metavar="NAME", help="Or a broker's id."
)
@click.option(
    "--entity-default",
    "entity_defaults",
    is_flag=True,
    multiple=True,
    help="The defaults of the type.",
)
@click.option("--topic", metavar="NAME", help="Short for --entity-type topics --entity-name.")
@click.option("--broker", metavar="ID", help="Short for --entity-type brokers --entity-name.")
@click.option("--user", metavar="NAME", help="Short for --entity-type users --entity-name.")
@click.option("--client", metavar="ID", help="Short for --entity-type clients --entity-name.")
@flags.switch("--user-defaults", "Short for --entity-type users --entity-default.")
@flags.switch("--client-defaults", "Short for --entity-type clients --entity-default.")
@flags.switch("--broker-defaults", "Short for --entity-type brokers --entity-default.")
@click.option("--all", "everything", is_flag=True, help="Describe unchanged settings too.")
@click.option("--add-config", multiple=True, metavar="K=V,K=[A,B]", help="Settings to set.")
@click.option("--add-config-file", type=FILE, help="A properties file of settings to set.")
@click.option("--delete-config", multiple=True, metavar="K,K", help="Settings to unset.")
@flags.json_option
@connecting.config_option()
@click.option("--zookeeper", metavar="HOST:PORT", help="For users, when no broker runs yet.")
@click.option(
    "--zk-tls-config-file",
    "zookeeper_file",
    type=FILE,
    help="ZooKeeper's TLS and login, as in a broker's file. Default: $KL_ZOOKEEPER_CONFIG.",
)
@flags.refused("--ip", "--ip-defaults", "--broker-logger", because=_ONLY_FOUR_KINDS)
@flags.refused("--bootstrap-controller", because="there is no KRaft. Use --bootstrap-server.")
@flags.refused("--force", because="nothing asks for confirmation. Leave the flag out.")
def main(
    entity_types: tuple[str, ...],
    entity_names: tuple[str, ...],
    entity_defaults: tuple[bool, ...],
    topic: str | None,
    broker: str | None,
    user: str | None,
    client: str | None,
    everything: bool,
    add_config: tuple[str, ...],
    add_config_file: Path | None,
    delete_config: tuple[str, ...],
    as_json: bool,
    zookeeper: str | None,
    zookeeper_file: Path | None,
) -> None:
    """Describe and change the settings of topics and brokers, users' passwords, and quotas.

    A password is SCRAM-SHA-256 or SCRAM-SHA-512=[iterations=N,password=TEXT]. Leave the password
    out, and it is asked for or read from standard input, where other users cannot see it.

    A quota is producer_byte_rate or consumer_byte_rate, for a user, a client id, or both.
    """
    action = flags.choose({"--describe": ("--all", "--json"), "--alter": _CHANGES})
    flags.needs("--zk-tls-config-file", "--zookeeper")
    flags.at_most_one("--zookeeper", "--bootstrap-server")
    flags.at_most_one("--zookeeper", "--command-config")
    deleted = [key.strip() for text in delete_config for key in text.split(",") if key.strip()]
    owner = quotas.target_from(entity_types, entity_names, len(entity_defaults), user, client)
    store = None if zookeeper is None else (zookeeper, zookeeper_file)
    keys = [*entries.from_file(add_config_file), *add_config, *deleted]
    if owner and [*owner] == ["users"] and _is_about_passwords(keys, owner, zookeeper):
        if not quotas.may_have_passwords(owner):
            raise click.UsageError("There is no default password. Name a user.")
        if action == "--describe":
            users.describe(store, owner["users"], as_json)
        else:
            users.alter(store, owner["users"], add_config, add_config_file, deleted)
    elif zookeeper is not None:
        raise click.UsageError(
            "--zookeeper is only for users' passwords. Use --bootstrap-server localhost:9092."
        )
    elif owner and action == "--describe":
        quotas.describe(owner, as_json)
    elif owner:
        if any("SCRAM" in key.upper() or "password" in key for key in keys):
            raise click.UsageError("Only a user, named alone, has a password.")
        added = _additions(add_config, add_config_file, deleted)
        quotas.alter(owner, {key: entry.value for key, entry in added.items()}, deleted)
    elif action == "--describe":
        kind, name = _entity(entity_types, entity_names, topic, broker)
        connecting.with_admin(lambda admin: _describe(admin, kind, name, everything, as_json))
    else:
        kind, name = _entity(entity_types, entity_names, topic, broker)
        added = _additions(add_config, add_config_file, deleted)
        target = flags.ask_for("--entity-name") if name is None else name
        connecting.with_admin(lambda admin: _alter(admin, kind, target, added, deleted))


def _is_about_passwords(keys: list[str], owner: quotas.Target, zookeeper: str | None) -> bool:
    """What might hold a password is never parsed as a quota, whose errors would repeat it."""
    if keys and all(_QUOTAS.fullmatch(key) for key in keys):
        return False
    return bool(keys) or (zookeeper is not None and quotas.may_have_passwords(owner))


def _additions(texts: Iterable[str], file: Path | None, deleted: list[str]) -> dict[str, Entry]:
    added = entries.from_file(file) | parse_additions(texts)
    if not (added or deleted):
        raise click.UsageError(f"There is nothing to change. Give {flags.either(_CHANGES)}.")
    if both := added.keys() & deleted:
        raise click.UsageError(f"{min(both)} is both added and deleted. Keep one.")
    return added


def parse_additions(texts: Iterable[str]) -> dict[str, Entry]:
    pairs = [pair for text in texts for pair in re.split(r",(?![^\[]*\])", text) if pair.strip()]
    for pair in pairs:
        if "=" not in pair:
            raise click.UsageError(
                f"--add-config takes KEY=VALUE, not {pair!r}. "
                "Put a list in brackets: cleanup.policy=[compact,delete]."
            )
    return {
        key: entry._replace(value=re.sub(r"^\[(.*)\]$", r"\1", entry.value.strip()))
        for key, entry in entries.from_flag("--add-config", pairs).items()
    }


def _entity(
    types: tuple[str, ...], names: tuple[str, ...], topic: str | None, broker: str | None
) -> tuple[Kind, str | None]:
    """The name is None for every entity of the kind."""
    if not flags.at_most_one("--entity-type", "--topic", "--broker", "--broker-defaults"):
        raise click.UsageError("Give one of --entity-type, --topic, --broker, --user or --client.")
    if len(types) > 1 or len(names) > 1:
        raise click.UsageError("Give one --entity-type, with at most one --entity-name.")
    entity_type, entity_name = next(iter(types), None), next(iter(names), None)
    naming = flags.at_most_one(
        "--entity-name", "--entity-default", "--topic", "--broker", "--broker-defaults"
    )
    name = _DEFAULTS if naming in ("--entity-default", "--broker-defaults") else None
    if naming and name is None and not (name := entity_name or topic or broker):
        raise click.UsageError(f"{naming} must not be empty.")
    if naming == "--topic" or entity_type == "topics":
        if name == _DEFAULTS:
            raise click.UsageError(
                "Topics take their defaults from brokers: see --broker-defaults."
            )
        return "topic", name
    if entity_type not in (None, "brokers"):
        raise click.UsageError("--entity-type must be topics, brokers, users or clients.")
    return "broker", name


def _is_changed(config: ConfigInfo, kind: Kind, name: str) -> bool:
    return config.source == f"DYNAMIC_{kind.upper() if name else 'DEFAULT_BROKER'}_CONFIG"


async def _describe(
    admin: "Admin", kind: Kind, name: str | None, everything: bool, as_json: bool
) -> None:
    if name is not None:
        names = [name]
    elif kind == "topic":
        names = await admin.list_topics(include_internal=True)
    else:
        names = [*map(str, await live_racks(admin)), _DEFAULTS]
    described = {
        name: {key: c for key, c in configs.items() if everything or _is_changed(c, kind, name)}
        for name, configs in (await admin.describe_configs(kind, names)).items()
    }
    if as_json:
        print_json([_as_json(kind, name, configs) for name, configs in described.items()])
        return
    for name, configs in described.items():
        if name == _DEFAULTS:
            click.echo("Default configs for brokers in the cluster are:")
        else:
            click.echo(f"{'All' if everything else 'Dynamic'} configs for {kind} {name} are:")
        for key, config in configs.items():
            synonyms = ", ".join(f"{s}:{k}={_java(v)}" for s, k, v in config.synonyms)
            sensitive = str(config.is_sensitive).lower()
            click.echo(f"  {key}={_java(config.value)} {sensitive=!s} synonyms={{{synonyms}}}")


def _as_json(kind: Kind, name: str, configs: Mapping[str, ConfigInfo]) -> dict[str, object]:
    values = {key: {"value": c.value, "source": c.source} for key, c in configs.items()}
    return {"type": kind, "name": name or None, "configs": values}


def _java(value: str | None) -> str:
    return "null" if value is None else value


async def _alter(
    admin: "Admin", kind: Kind, name: str, added: Mapping[str, Entry], deleted: list[str]
) -> None:
    if deleted:
        current = (await admin.describe_configs(kind, name))[name]
        for key in deleted:
            if key not in current or not _is_changed(current[key], kind, name):
                raise click.ClickException(f"{key} is not set there. See kl-configs --describe.")
    changes = {key: entry.value for key, entry in added.items()} | dict.fromkeys(deleted)
    try:
        await admin.alter_configs(kind, name, changes)
    except BrokerError as error:
        # The broker names the key, and only we know its file and line.
        words = [word.rstrip(".") for word in re.findall(r"[\w.]+", str(error))]
        origin = next((added[word].origin for word in words if word in added), None)
        if origin is None:
            raise
        raise click.ClickException(f"{origin}: {error}") from None
    if name == _DEFAULTS:
        click.echo("Completed updating default config for brokers in the cluster.")
    else:
        click.echo(f"Completed updating config for {kind} {name}.")
