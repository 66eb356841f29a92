"""The vocabulary of ACLs, with the numbers that stand for it on the wire."""

from collections.abc import Iterable
from enum import IntEnum

WILDCARD = "*"  # as a literal resource's name, or as a host
EVERYONE = "User:*"
CLUSTER_NAME = "kafka-cluster"


class Resource(IntEnum):
    ANY = 1  # in each of these, only for filters
    TOPIC = 2
    GROUP = 3
    CLUSTER = 4
    TRANSACTIONAL_ID = 5
    DELEGATION_TOKEN = 6
    USER = 7


class PatternType(IntEnum):
    ANY = 1
    MATCH = 2  # in a filter: every pattern that covers the name
    LITERAL = 3
    PREFIXED = 4


class Operation(IntEnum):
    ANY = 1
    ALL = 2
    READ = 3
    WRITE = 4
    CREATE = 5
    DELETE = 6
    ALTER = 7
    DESCRIBE = 8
    CLUSTER_ACTION = 9
    DESCRIBE_CONFIGS = 10
    ALTER_CONFIGS = 11
    IDEMPOTENT_WRITE = 12
    CREATE_TOKENS = 13
    DESCRIBE_TOKENS = 14


class Permission(IntEnum):
    ANY = 1
    DENY = 2
    ALLOW = 3


def _operations(names: str) -> tuple[Operation, ...]:
    return tuple(Operation[name] for name in names.split())


# What can be done to each kind of resource.
OPERATIONS = {
    Resource.TOPIC: _operations(
        "READ WRITE CREATE DELETE ALTER DESCRIBE DESCRIBE_CONFIGS ALTER_CONFIGS"
    ),
    Resource.GROUP: _operations("READ DELETE DESCRIBE"),
    Resource.CLUSTER: _operations(
        "CREATE ALTER DESCRIBE CLUSTER_ACTION DESCRIBE_CONFIGS ALTER_CONFIGS IDEMPOTENT_WRITE"
    ),
    Resource.TRANSACTIONAL_ID: _operations("WRITE DESCRIBE"),
    Resource.DELEGATION_TOKEN: _operations("DESCRIBE"),
    Resource.USER: _operations("CREATE_TOKENS DESCRIBE_TOKENS"),
}


def as_bits(operations: Iterable[Operation]) -> int:
    """For an authorized-operations field."""
    return sum(1 << operation for operation in operations)


def spelling(member: IntEnum) -> str:
    """As in znodes, logs and flags: TransactionalId, DescribeConfigs."""
    return member.name.title().replace("_", "")
