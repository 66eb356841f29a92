"""From the flags of kl-acls to ACL bindings: a pattern of resources, and who may do what there."""

from collections.abc import Iterable, Mapping
from itertools import product, starmap
from typing import Any, NamedTuple

import click

from kafkalite.protocol.acls import CLUSTER_NAME, OPERATIONS, Operation, Resource, spelling
from kafkalite_cli.shared import flags

# What --producer and --consumer allow on each kind of resource.
_ROLES = {
    "--producer": {
        "topic": ("write", "describe", "create"),
        "transactional_id": ("write", "describe"),
    },
    "--consumer": {"topic": ("read", "describe"), "group": ("read",)},
}
_NAMED = ("topic", "group", "transactional_id", "delegation_token", "user")


class Pattern(NamedTuple):
    resource_type: str
    name: str
    pattern_type: str

    def matches(self) -> list["Pattern"]:
        """The patterns of the ACLs that this one finds when it is used as a filter."""
        kind, name = self.resource_type, self.name
        if self.pattern_type == "any":
            return [Pattern(kind, name, "literal"), Pattern(kind, name, "prefixed")]
        if self.pattern_type == "match":
            prefixes = (Pattern(kind, name[: end + 1], "prefixed") for end in range(len(name)))
            return [Pattern(kind, name, "literal"), Pattern(kind, "*", "literal"), *prefixes]
        return [self]

    def __str__(self) -> str:
        return (
            f"`ResourcePattern(resourceType={self.resource_type.upper()}, name={self.name}, "
            f"patternType={self.pattern_type.upper()})`"
        )


class AclEntry(NamedTuple):
    principal: str
    host: str
    operation: str
    permission: str

    def __str__(self) -> str:
        return (
            f"(principal={self.principal}, host={self.host}, operation={self.operation.upper()}, "
            f"permissionType={self.permission.upper()})"
        )


_CLUSTER = Pattern("cluster", CLUSTER_NAME, "literal")


def patterns(options: Mapping[str, Any]) -> list[Pattern]:
    pattern_type = options["resource_pattern_type"]
    found = [
        Pattern(kind, name if kind == "transactional_id" else name.strip(), pattern_type)
        for kind in _NAMED
        for name in options[kind]
    ]
    if flags.given("--cluster"):
        if pattern_type == "prefixed":
            raise click.UsageError("--cluster has one name, so it cannot be prefixed.")
        found.append(_CLUSTER)
    return list(dict.fromkeys(found))


def principals(texts: Iterable[str]) -> list[str]:
    for text in texts:
        if ":" not in text:
            raise click.UsageError(f"A principal is a type and a name, as in User:{text}.")
    return list(dict.fromkeys(text.strip() for text in texts))


def changes(options: Mapping[str, Any]) -> dict[Pattern, list[AclEntry]]:
    """With no principal named, each pattern has no entries."""
    roles = flags.given(*_ROLES)
    _check_roles(roles)
    if not (named := patterns(options)):
        raise click.UsageError("Name a resource, with --topic, --group, --cluster or the like.")
    wanted: dict[Pattern, list[str]] = {}
    for pattern in named:
        operations = [op for role in roles for op in _ROLES[role].get(pattern.resource_type, ())]
        if operations or not roles:
            wanted[pattern] = operations or [_operation(pattern, op) for op in options["operation"]]
    # With no principal, --remove would pass over these, and take all of the resource's ACLs.
    narrowing = flags.given("--operation", *roles)
    if narrowing and not flags.given("--allow-principal", "--deny-principal"):
        raise click.UsageError(f"{narrowing[0]} needs --allow-principal or --deny-principal.")
    if flags.given("--idempotent"):
        wanted[_CLUSTER] = ["idempotent_write"]
    return {pattern: _entries(options, operations) for pattern, operations in wanted.items()}


def _check_roles(roles: list[str]) -> None:
    flags.needs("--idempotent", "--producer")
    flags.needs("--consumer", "--group")
    for role in roles:
        flags.needs(role, "--topic")
        for other in ("--operation", "--deny-principal", "--deny-host"):
            flags.at_most_one(role, other)
    if roles == ["--consumer"]:
        flags.at_most_one("--consumer", "--cluster")
        flags.at_most_one("--consumer", "--transactional-id")


def _operation(pattern: Pattern, text: str) -> str:
    possible = (*OPERATIONS[Resource[pattern.resource_type.upper()]], Operation.ALL)
    for operation in possible:
        if spelling(operation).lower() == text.strip().lower().replace("_", ""):
            return operation.name.lower()
    kind, known = pattern.resource_type.replace("_", " "), flags.either([*map(spelling, possible)])
    raise click.UsageError(f"On a {kind}, --operation takes {known}, not {text!r}.")


def _entries(options: Mapping[str, Any], operations: list[str]) -> list[AclEntry]:
    entries: set[AclEntry] = set()
    for permission in ("allow", "deny"):
        # Without this, `--remove --allow-host H` would remove all of the resource's ACLs.
        flags.needs(f"--{permission}-host", f"--{permission}-principal")
        hosts = [host.strip() for host in options[f"{permission}_host"]] or ["*"]
        who = principals(options[f"{permission}_principal"])
        entries |= set(starmap(AclEntry, product(who, hosts, operations, [permission])))
    return sorted(entries)
