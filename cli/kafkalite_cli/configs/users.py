"""The part of kl-configs that manages users' SCRAM passwords. No message repeats a password."""

import re
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import click

from kafkalite import client
from kafkalite_cli.shared import connecting, entries, flags
from kafkalite_cli.shared.output import print_json

Iterations = dict[str, dict[str, int]]  # by user and mechanism
Passwords = dict[str, tuple[str, int]]  # by mechanism: the password, and its iterations
ZooKeeper = tuple[str, Path | None]  # its address, and the file with its TLS settings and login

_FORM = re.compile(r"(?:iterations=([0-9]{1,9})(?:,|$))?(?:password=(.+))?", re.DOTALL)
_USAGE = (
    "A user takes SCRAM-SHA-256 or SCRAM-SHA-512, alone or as in "
    "SCRAM-SHA-512=[iterations=8192,password=TEXT]."
)


def describe(zookeeper: ZooKeeper | None, name: str | None, as_json: bool) -> None:
    if zookeeper is None:
        users = connecting.with_admin(lambda admin: admin.describe_users(name))
    else:
        from kafkalite_cli.configs.zookeeper_users import read_users, with_store

        users = with_store(*zookeeper, partial(read_users, name))
    show(users, as_json)


def show(users: Iterations, as_json: bool) -> None:
    if as_json:
        print_json([{"type": "user", "name": n, "iterations": each} for n, each in users.items()])
        return
    for user, mechanisms in users.items():
        listed = ", ".join(f"{key}=iterations={count}" for key, count in mechanisms.items())
        click.echo(f"SCRAM credential configs for user-principal '{user}' are {listed}")


def alter(
    zookeeper: ZooKeeper | None,
    name: str | None,
    additions: Iterable[str],
    file: Path | None,
    deleted: list[str],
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
    if zookeeper is None:
        connecting.with_admin(partial(_alter_through_broker, user, added, deleted))
        click.echo(f"Completed updating config for user {user}.")
    else:
        from kafkalite_cli.configs.zookeeper_users import with_store, write_user

        with_store(*zookeeper, partial(write_user, user, added, deleted))
        click.echo(f"Completed updating config for entity: user-principal '{user}'.")


def _passwords(user: str, texts: dict[str, str]) -> Passwords:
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
        passwords[mechanism] = match[2] or asked, iterations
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
    user: str, added: Passwords, deleted: list[str], admin: "client.Admin"
) -> None:
    if deleted and (absent := set(deleted) - (await admin.describe_users(user))[user].keys()):
        raise click.ClickException(f"{min(absent)} is not set there. See kl-configs --describe.")
    # Additions first, so that a failure half way cannot leave the user with no password at all.
    for mechanism, (password, iterations) in added.items():
        await admin.set_password(user, password, mechanism=mechanism, iterations=iterations)
    for mechanism in deleted:
        await admin.delete_password(user, mechanism=mechanism)
