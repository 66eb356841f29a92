"""The part of kl-configs that manages the quotas of users and client ids."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import click

from kafkalite_cli.configs import users
from kafkalite_cli.shared import connecting, flags
from kafkalite_cli.shared.output import java_double, print_json

if TYPE_CHECKING:
    from kafkalite.client import Admin

# For "users", "clients" or both, in the order given: a name, "" for the default, or None for all.
Target = dict[str, str | None]
Entity = tuple[str | None, str | None]

_NOUNS = {"users": "user-principal", "clients": "client-id"}
_DEFAULT = ""
_FLAGS = ("--user", "--client", "--user-defaults", "--client-defaults")


def target_from(
    types: Sequence[str], names: Sequence[str], defaults: int, user: str | None, client: str | None
) -> Target | None:
    """None if the command is about something else. As in Kafka, names go with types in order."""
    short = flags.given(*_FLAGS)
    if not (short or _NOUNS.keys() & types):
        return None
    for other in ("--topic", "--broker", "--broker-defaults"):
        flags.at_most_one(short[0] if short else "--entity-type", other)
    for other in ("--entity-type", "--entity-name", "--entity-default") if short else ():
        flags.at_most_one(short[0], other)
    flags.at_most_one("--user", "--user-defaults")
    flags.at_most_one("--client", "--client-defaults")
    for flag, values in ("--entity-name", names), ("--user", [user]), ("--client", [client]):
        if "" in values:
            raise click.UsageError(f"{flag} must not be empty.")
    if short:
        named = {"--user": user, "--client": client}
        return {"users" if "user" in f else "clients": named.get(f, _DEFAULT) for f in short}
    if len({*types} & _NOUNS.keys()) < len(types):
        raise click.UsageError("--entity-type can be given twice only as users and clients.")
    if len(names) + defaults > len(types):
        raise click.UsageError("Give each --entity-type one --entity-name or --entity-default.")
    typed = [*click.get_current_context().params]  # click keeps the command line's order
    given = [*names, *[_DEFAULT] * defaults]
    if typed.index("entity_defaults") < typed.index("entity_names"):
        given = [*[_DEFAULT] * defaults, *names]
    return dict.fromkeys(types) | dict(zip(types, given, strict=False))


def may_have_passwords(target: Target) -> bool:
    return [*target] == ["users"] and target["users"] != _DEFAULT


def describe(target: Target, as_json: bool) -> None:
    """Users' passwords are listed after their quotas."""
    name = target.get("users")

    async def read(admin: "Admin") -> tuple[dict[Entity, dict[str, float]], users.Iterations]:
        quotas = {e: q for e, q in (await admin.describe_quotas()).items() if _matches(e, target)}
        passwords = await admin.describe_users() if may_have_passwords(target) else {}
        return quotas, {user: each for user, each in passwords.items() if name in (None, user)}

    quotas, passwords = connecting.with_admin(read)
    if name and may_have_passwords(target) and not (passwords or quotas):
        users.describe(None, name, as_json)  # which fails, with the broker's reason
        return
    listed = sorted(quotas.items(), key=lambda item: [part or "" for part in item[0]])
    if as_json:
        print_json(
            [{"type": "quota", "user": u, "client_id": c, "quotas": q} for (u, c), q in listed]
            + [{"type": "user", "name": n, "iterations": each} for n, each in passwords.items()]
        )
        return
    for entity, rates in listed:
        owners = ", ".join(
            f"{noun} '{part}'" if part else f"the default {noun}"
            for noun, part in zip(_NOUNS.values(), entity, strict=True)
            if part is not None
        )
        values = ", ".join(f"{key}={java_double(rates[key])}" for key in sorted(rates))
        click.echo(f"Quota configs for {owners} are {values}")
    users.show(passwords, as_json=False)


def _matches(entity: Entity, target: Target) -> bool:
    return all(
        part is not None and target[kind] in (None, part) if kind in target else part is None
        for kind, part in zip(_NOUNS, entity, strict=True)
    )


def alter(target: Target, added: Mapping[str, str], deleted: list[str]) -> None:
    changes: dict[str, float | None] = dict.fromkeys(deleted)
    for key, text in added.items():
        try:
            changes[key] = float(text)
        except ValueError:  # not repeated, since it may be a misplaced password
            raise click.UsageError(f"{key} takes a number of bytes a second.") from None
    names = {k: flags.ask_for("--entity-name") if n is None else n for k, n in target.items()}
    user, client_id = names.get("users"), names.get("clients")

    async def change(admin: "Admin") -> None:
        current = (await admin.describe_quotas()).get((user, client_id), {}) if deleted else {}
        if absent := {*deleted} - current.keys():
            raise click.ClickException(
                f"{min(absent)} is not set there. See kl-configs --describe."
            )
        await admin.alter_quotas(changes, user=user, client_id=client_id)

    connecting.with_admin(change)
    kind, name = next(iter(names.items()))
    if name == _DEFAULT:
        click.echo(f"Completed updating default config for {kind} in the cluster.")
    else:
        click.echo(f"Completed updating config for {kind[:-1]} {name}.")
