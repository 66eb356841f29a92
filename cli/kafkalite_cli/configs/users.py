"""The part of kl-configs that manages users' SCRAM passwords. No message repeats a password."""

import re
import sys
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import click

from kafkalite_cli.shared import connecting, entries, flags
from kafkalite_cli.shared.command import warn
from kafkalite_cli.shared.output import print_json

if TYPE_CHECKING:
    from kafkalite.client import Admin
    from kafkalite.store.interface import Store

T = TypeVar("T")

_FORM = re.compile(r"(?:iterations=([0-9]{1,9})(?:,|$))?(?:password=(.+))?", re.DOTALL)
_USAGE = (
    "A user takes SCRAM-SHA-256 or SCRAM-SHA-512, alone or as in "
    "SCRAM-SHA-512=[iterations=8192,password=TEXT]."
)


class Place(NamedTuple):
    """A broker, or ZooKeeper itself: brokers that use SCRAM need a user before they start."""

    bootstrap: str | None
    config_file: Path | None
    zookeeper: str | None
    zookeeper_file: Path | None


@dataclass(frozen=True)
class _Password:
    text: str = field(repr=False)
    iterations: int


def describe(place: Place, name: str | None, as_json: bool) -> None:
    if place.zookeeper is None:
        users = connecting.with_admin(*place[:2], lambda admin: admin.describe_users(name))
    else:
        users = _with_store(place.zookeeper, place.zookeeper_file, partial(_read, name))
    if as_json:
        print_json([{"type": "user", "name": n, "iterations": each} for n, each in users.items()])
        return
    for user, mechanisms in users.items():
        listed = ", ".join(f"{key}=iterations={count}" for key, count in mechanisms.items())
        click.echo(f"SCRAM credential configs for user-principal '{user}' are {listed}")


def alter(
    place: Place, name: str | None, additions: Iterable[str], file: Path | None, deleted: list[str]
) -> None:
    from kafkalite.protocol.scram import SCRAMS

    texts = {key: entry.value for key, entry in entries.from_file(file).items()}
    for addition in additions:
        for pair in re.split(r",\s*(?=SCRAM-SHA-\d+(?:=|,|$))", addition):
            key, _, text = pair.partition("=")
            texts[key.strip()] = text
    if not (texts or deleted) or not {*texts, *deleted} <= SCRAMS.keys():
        raise click.UsageError(_USAGE)
    if both := texts.keys() & deleted:
        raise click.UsageError(f"{min(both)} is both added and deleted. Keep one.")
    user = flags.ask_for("--entity-name") if name is None else name
    added, deleted = _passwords(user, texts), list(dict.fromkeys(deleted))
    if place.zookeeper is None:
        connecting.with_admin(*place[:2], partial(_alter_through_broker, user, added, deleted))
        click.echo(f"Completed updating config for user {user}.")
    else:
        _with_store(place.zookeeper, place.zookeeper_file, partial(_write, user, added, deleted))
        click.echo(f"Completed updating config for entity: user-principal '{user}'.")


def _passwords(user: str, texts: dict[str, str]) -> dict[str, _Password]:
    from kafkalite.protocol.scram import MAX_ITERATIONS, MIN_ITERATIONS

    passwords, asked = {}, ""
    for mechanism, text in texts.items():
        if not (match := _FORM.fullmatch(re.sub(r"^\[(.*)\]$", r"\1", text.strip()))):
            raise click.UsageError(_USAGE)
        iterations = int(match[1] or MIN_ITERATIONS)
        if not MIN_ITERATIONS <= iterations <= MAX_ITERATIONS:
            raise click.UsageError(f"iterations must be from {MIN_ITERATIONS} to {MAX_ITERATIONS}.")
        if not match[2]:
            asked = asked or _ask_for_password(user)
        passwords[mechanism] = _Password(match[2] or asked, iterations)
    return passwords


def _ask_for_password(user: str) -> str:
    if sys.stdin.isatty():
        typed: str = click.prompt(
            f"Password for {user}", hide_input=True, confirmation_prompt=True, err=True
        )
        return typed
    if not (line := sys.stdin.readline().rstrip("\r\n")):
        raise click.ClickException("There is no password. Give one as a line on standard input.")
    return line


async def _alter_through_broker(
    user: str, added: dict[str, _Password], deleted: list[str], admin: "Admin"
) -> None:
    if deleted and (absent := set(deleted) - (await admin.describe_users(user))[user].keys()):
        raise click.ClickException(f"{min(absent)} is not set there. See kl-configs --describe.")
    # Additions first, so that a failure half way cannot leave the user with no password at all.
    for mechanism, new in added.items():
        await admin.set_password(user, new.text, mechanism=mechanism, iterations=new.iterations)
    for mechanism in deleted:
        await admin.delete_password(user, mechanism=mechanism)


def _with_store(address: str, file: Path | None, work: Callable[["Store"], Awaitable[T]]) -> T:
    import trio

    from kafkalite.broker.metadata.zookeeper_access import SET_ACL, access_file, is_on, read_access
    from kafkalite.broker.store_access import PROTECTION
    from kafkalite_zk.client.store import open_kazoo_store

    file = access_file(file)
    access = read_access(file)
    protects = is_on({key: entry.value for key, entry in entries.from_file(file).items()}, SET_ACL)

    async def run() -> T:
        with trio.move_on_after(30):
            async with open_kazoo_store(
                address,
                session_timeout=10,
                connection_timeout=10,
                access=access,
                protection=PROTECTION if protects else None,
            ) as store:
                await store.join_protection()
                return await work(store)
        raise click.ClickException(f"ZooKeeper at {address} stopped answering.")

    result = trio.run(run)
    if not protects and flags.given("--add-config", "--add-config-file"):
        warn(
            "Anyone who reaches ZooKeeper can read a new user's salted password. To hide it, "
            f"give --zk-tls-config-file a broker's file that has {SET_ACL}=true."
        )
    return result


async def _read(name: str | None, store: "Store") -> dict[str, dict[str, int]]:
    from kafkalite.broker.metadata.entities import EntityConfigs
    from kafkalite.broker.security.users import credentials_of, user_names

    entities = EntityConfigs()
    await entities.load(store)
    users = {
        user: {mechanism: credential.iterations for mechanism, credential in found.items()}
        for user in ([name] if name else user_names(entities.configs))
        if (found := credentials_of(entities.configs, user))
    }
    if name and not users:
        raise click.ClickException(f"The user {name!r} has no SCRAM credential.")
    return users


async def _write(
    user: str, added: dict[str, _Password], deleted: list[str], store: "Store"
) -> None:
    from kafkalite.broker.metadata.entities import edit_entity, user_entity
    from kafkalite.broker.security.users import Change, with_changes
    from kafkalite.protocol.messages.alter_user_scram_credentials import ScramCredentialDeletion
    from kafkalite.protocol.scram import SCRAMS

    changes: list[Change] = [ScramCredentialDeletion(user, SCRAMS[name].number) for name in deleted]
    changes += (
        SCRAMS[name].upsertion(user, new.text, new.iterations) for name, new in added.items()
    )
    await edit_entity(store, user_entity(user), partial(with_changes, changes))
