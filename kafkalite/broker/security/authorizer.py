"""Who may do what. This decides from the ACLs that it has been given, and does no I/O."""

import contextlib
import ipaddress
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache

from kafkalite.broker.security.acls import Entries, Entry, Pattern
from kafkalite.protocol.acls import (
    EVERYONE,
    WILDCARD,
    Operation,
    PatternType,
    Permission,
    Resource,
)

Operations = frozenset[Operation]

_EVERYTHING = frozenset(Operation)
# Allowing any of these allows the key too. Denying them does not deny it.
_IMPLIED_BY = {
    Operation.DESCRIBE: (Operation.READ, Operation.WRITE, Operation.DELETE, Operation.ALTER),
    Operation.DESCRIBE_CONFIGS: (Operation.ALTER_CONFIGS,),
}
_MAX_REMEMBERED = 10_000
_MAX_NAME_REMEMBERED = 249  # a topic's longest


class Authorizer:
    def __init__(self, super_users: Collection[str], allow_without_acls: bool) -> None:
        self.acls: dict[Pattern, Entries] = {}  # none is empty
        self.updates = 0  # what was decided before the last of them may no longer hold
        self._super_users = frozenset(super_users)
        self._allow_without_acls = allow_without_acls
        self._prefix_lengths: Counter[int] = Counter()
        self._by_name = lru_cache(_MAX_REMEMBERED)(self._decide)
        # A request can have more names than are remembered, but they share a few patterns.
        self._by_patterns = lru_cache(_MAX_REMEMBERED)(self._decide_by_patterns)
        # Each new producer asks this, and the answer takes a look at every ACL.
        self.allows_some = lru_cache(_MAX_REMEMBERED)(self._allows_some)

    def update(self, changes: Mapping[Pattern, Entries]) -> None:
        for pattern, entries in changes.items():
            was_known = self.acls.pop(pattern, None) is not None
            if entries:
                self.acls[pattern] = entries
            if pattern.type is PatternType.PREFIXED:
                self._prefix_lengths[len(pattern.name)] += bool(entries) - was_known
        self._prefix_lengths = +self._prefix_lengths
        self.updates += 1
        self._by_name.cache_clear()
        self._by_patterns.cache_clear()
        self.allows_some.cache_clear()

    def allows(
        self, principal: str, host: str, operation: Operation, resource: Resource, name: str
    ) -> bool:
        return operation in self.operations(principal, host, resource, name)

    def operations(self, principal: str, host: str, resource: Resource, name: str) -> Operations:
        """All that the caller may do to one resource."""
        if principal in self._super_users:
            return _EVERYTHING
        decide = self._by_name if len(name) <= _MAX_NAME_REMEMBERED else self._decide
        return decide(principal, host, resource, name)

    def _allows_some(
        self, principal: str, host: str, operation: Operation, resource: Resource
    ) -> bool:
        """Whether the operation is allowed on at least one name."""
        if principal in self._super_users:
            return True
        found: dict[Permission, set[Pattern]] = {Permission.ALLOW: set(), Permission.DENY: set()}
        for pattern, entries in self.acls.items():
            for entry in _for_caller(entries, principal, host):
                if pattern.resource is resource and entry.operation in (operation, Operation.ALL):
                    found[entry.permission].add(pattern)
        denied = found[Permission.DENY]
        everything = Pattern(resource, WILDCARD, PatternType.LITERAL)
        if everything in denied:
            return False
        if self._allow_without_acls or everything in found[Permission.ALLOW]:
            return True
        return any(
            pattern not in denied and denied.isdisjoint(self._prefixes(resource, pattern.name))
            for pattern in found[Permission.ALLOW]
        )

    def _decide(self, principal: str, host: str, resource: Resource, name: str) -> Operations:
        literal = PatternType.LITERAL
        literals = Pattern(resource, name, literal), Pattern(resource, WILDCARD, literal)
        covering = filter(self.acls.__contains__, (*literals, *self._prefixes(resource, name)))
        return self._by_patterns(principal, host, tuple(covering))

    def _decide_by_patterns(
        self, principal: str, host: str, patterns: tuple[Pattern, ...]
    ) -> Operations:
        if not patterns:
            return _EVERYTHING if self._allow_without_acls else frozenset()
        entries = (entry for pattern in patterns for entry in self.acls[pattern])
        rules = {(e.permission, e.operation) for e in _for_caller(entries, principal, host)}

        def is_allowed(operation: Operation) -> bool:
            if any((Permission.DENY, each) in rules for each in (operation, Operation.ALL)):
                return False
            enough = (operation, Operation.ALL, *_IMPLIED_BY.get(operation, ()))
            return any((Permission.ALLOW, each) in rules for each in enough)

        return frozenset(filter(is_allowed, Operation))

    def _prefixes(self, resource: Resource, name: str) -> Iterator[Pattern]:
        """The prefixed patterns that cover a name and might have ACLs."""
        for length in self._prefix_lengths:
            if length <= len(name):
                yield Pattern(resource, name[:length], PatternType.PREFIXED)


def _for_caller(entries: Iterable[Entry], principal: str, host: str) -> Iterator[Entry]:
    for entry in entries:
        if entry.principal in (principal, EVERYONE) and (
            entry.host == WILDCARD or _canonical(entry.host) == _canonical(host)
        ):
            yield entry


@lru_cache(1024)
def _canonical(host: str) -> str:
    """Java writes ::1 as 0:0:0:0:0:0:0:1, and an IPv6 socket puts ::ffff: before IPv4 addresses."""
    with contextlib.suppress(ValueError):
        address = ipaddress.IPv6Address(host.partition("%")[0])
        return str(address.ipv4_mapped or address)
    return host
