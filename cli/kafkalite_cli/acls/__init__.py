"""kl-acls, the counterpart of kafka-acls.sh."""

import sys
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import click

from kafkalite import client
from kafkalite.client import Acl
from kafkalite_cli.acls import bindings
from kafkalite_cli.acls.bindings import AclEntry, Pattern
from kafkalite_cli.shared import connecting, flags
from kafkalite_cli.shared.command import command, fail_if_any
from kafkalite_cli.shared.flags import F
from kafkalite_cli.shared.output import print_json

_CHANGING = (
    *("--allow-principal", "--allow-host", "--deny-principal", "--deny-host", "--operation"),
    *("--producer", "--consumer", "--idempotent", "--force"),
)
_ACTIONS = {"--add": _CHANGING, "--remove": _CHANGING, "--list": ("--principal", "--json")}


def _many(*names: str, metavar: str, help: str, **settings: Any) -> Callable[[F], F]:
    return click.option(*names, multiple=True, metavar=metavar, help=help, **settings)


@command(
    example="""
    kl-acls --add --allow-principal User:alice --producer --topic orders
    kl-acls --add --allow-principal User:bob --consumer --topic orders --group billing
    kl-acls --list --topic orders --resource-pattern-type match
    """
)
@connecting.bootstrap_option()
@flags.switch("--add", "Add ACLs.")
@flags.switch("--remove", "Remove these ACLs, or with no principal, all of the resource's.")
@flags.switch("--list", "List the ACLs of the resources named, or all.")
@_many("--topic", metavar="NAME", help="A topic. '*' is all of them.")
@_many("--group", metavar="NAME", help="A consumer group.")
@_many("--transactional-id", metavar="ID", help="A transactional id.")
@flags.switch("--cluster", "The cluster itself.")
@_many("--delegation-token", metavar="ID", help="Such ACLs are kept, and guard nothing here.")
@_many("--user-principal", "user", metavar="NAME", help="Likewise.")
@click.option(
    "--resource-pattern-type",
    type=click.Choice(["literal", "prefixed", "any", "match"], case_sensitive=False),
    default="literal",
    help="prefixed covers every name that starts so. For --list and --remove, any is both kinds, "
    "and match is every ACL that bears on the name.",
)
@_many("--allow-principal", metavar="User:NAME", help="Whom to allow. 'User:*' is everyone.")
@_many("--allow-host", metavar="IP", help="From where. Default: anywhere.")
@_many("--deny-principal", metavar="User:NAME", help="Whom to deny, whatever else allows them.")
@_many("--deny-host", metavar="IP", help="From where. Default: anywhere.")
@_many(
    "--operation",
    metavar="NAME",
    default=["All"],
    help="Read, Write, Create, Delete, Alter, Describe, ClusterAction, DescribeConfigs, "
    "AlterConfigs, IdempotentWrite, or the default, All.",
)
@flags.switch("--producer", "Write, Describe and Create on --topic; the first two on an id.")
@flags.switch("--idempotent", "With --producer, IdempotentWrite on the cluster too.")
@flags.switch("--consumer", "Read and Describe on --topic, and Read on --group.")
@_many("--principal", metavar="User:NAME", help="List only this principal's.")
@flags.switch("--force", "Remove without asking.")
@flags.json_option
@connecting.config_option()
@flags.refused(
    "--authorizer",
    "--authorizer-properties",
    "--zk-tls-config-file",
    because="use --bootstrap-server, and for the first ACLs, log in as one of super.users.",
)
def main(as_json: bool, **options: Any) -> None:
    """Say who may do what. Each resource, principal, host and operation can be repeated."""
    action = flags.choose(_ACTIONS)
    if action == "--list":
        principals = bindings.principals(options["principal"])
        found = connecting.with_admin(partial(_find, bindings.patterns(options)))
        _print(found, principals, as_json)
        return
    changes = bindings.changes(options)
    if action == "--remove":
        confirmed = {p: entries for p, entries in changes.items() if _is_confirmed(p, entries)}
        fail_if_any(connecting.with_admin(partial(_remove, confirmed)))
    elif options["resource_pattern_type"] not in ("literal", "prefixed"):
        raise click.UsageError("With --add, --resource-pattern-type is literal or prefixed.")
    elif not all(changes.values()):
        raise click.UsageError("--add needs --allow-principal or --deny-principal.")
    else:
        connecting.with_admin(partial(_add, changes))


def _listing(entries: Iterable[AclEntry]) -> str:
    lines = "\n".join(f"\t{entry}" for entry in entries)
    return f"\n {lines} \n"


async def _add(changes: dict[Pattern, list[AclEntry]], admin: "client.Admin") -> None:
    for pattern, entries in changes.items():
        click.echo(f"Adding ACLs for resource {pattern}: {_listing(entries)}")
    await admin.create_acls(
        Acl(**pattern._asdict(), **entry._asdict())
        for pattern, entries in changes.items()
        for entry in entries
    )


def _is_confirmed(pattern: Pattern, entries: list[AclEntry]) -> bool:
    if flags.given("--force"):
        return True
    what = f"remove ACLs: {_listing(entries)} from" if entries else "delete all ACLs for"
    click.echo(f"Are you sure you want to {what} resource filter {pattern}? (y/n)")
    if not (answer := sys.stdin.readline()):
        raise click.ClickException("Nobody answered, so nothing was removed. Add --force.")
    if (answer := answer.strip().lower()) not in ("y", "yes", "n", "no"):
        raise click.ClickException("The answer was neither y nor n, so nothing was removed.")
    return answer.startswith("y")


async def _remove(changes: dict[Pattern, list[AclEntry]], admin: "client.Admin") -> list[str]:
    """Returns what matched no ACL: after a typo in a name, the right is still in force."""
    filters = [
        pattern._asdict() | narrower
        for pattern, entries in changes.items()
        for narrower in [entry._asdict() for entry in entries] or [{}]
    ]
    removed = _by_pattern(await admin._delete_acls_together(filters))
    problems = []
    for pattern, entries in changes.items():
        owners = {entry.principal for each in pattern.matches() for entry in removed.get(each, ())}
        spared = {entry.principal for entry in entries} - owners
        for whose in [f" of {each}" for each in sorted(spared)] or ([] if owners else [""]):
            problems.append(f"No such ACL{whose} is on {pattern}. See kl-acls --list.")
    return problems


async def _find(patterns: list[Pattern], admin: "client.Admin") -> list[Acl]:
    if len(patterns) <= 1:
        return await admin.describe_acls(**patterns[0]._asdict() if patterns else {})
    # A request takes only one filter, and the broker goes through all its ACLs for each.
    wanted = {each for pattern in patterns for each in pattern.matches()}
    return [acl for acl in await admin.describe_acls() if _pattern_of(acl) in wanted]


def _pattern_of(acl: Acl) -> "Pattern":
    return Pattern(acl.resource_type, acl.name, acl.pattern_type)


def _by_pattern(acls: Iterable[Acl]) -> dict[Pattern, list[AclEntry]]:
    found: dict[Pattern, list[AclEntry]] = {}
    for acl in acls:
        entry = AclEntry(acl.principal, acl.host, acl.operation, acl.permission)
        found.setdefault(_pattern_of(acl), []).append(entry)
    return found


def _print(acls: list[Acl], principals: list[str], as_json: bool) -> None:
    by_principal: dict[str, list[Acl]] = {principal: [] for principal in principals}
    if principals:
        acls = [acl for acl in acls if acl.principal in by_principal]
        for acl in acls:
            by_principal[acl.principal].append(acl)
    if as_json:
        print_json([acl._asdict() for acl in acls])
        return
    for principal, own in (by_principal or {"": acls}).items():
        if principal:
            click.echo(f"ACLs for principal `{principal}`")
        for pattern, entries in _by_pattern(own).items():
            click.echo(f"Current ACLs for resource {pattern}: {_listing(sorted(entries))}")
