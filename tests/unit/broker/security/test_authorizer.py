import pytest

from kafkalite.broker.security.acls import Entry, Pattern
from kafkalite.broker.security.authorizer import Authorizer
from kafkalite.protocol.acls import Operation, PatternType, Permission, Resource

ALICE, HOST = "User:alice", "192.0.2.1"


def acls(*lines):
    """Each is "allow read orders", then perhaps a principal and a host. "orders+" is a prefix."""
    found = {}
    for line in lines:
        permission, operation, name, *rest = line.split()
        principal, host = *rest, *[ALICE, "*"][len(rest) :]
        kind = PatternType.PREFIXED if name.endswith("+") else PatternType.LITERAL
        pattern = Pattern(Resource.TOPIC, name.removesuffix("+"), kind)
        entry = Entry(principal, host, Operation[operation.upper()], Permission[permission.upper()])
        found[pattern] = found.get(pattern, frozenset()) | {entry}
    return found


def authorizer_with(*lines, is_open=False):
    authorizer = Authorizer(["User:admin"], is_open)
    authorizer.update(acls(*lines))
    return authorizer


def allowed(authorizer, name="orders", principal=ALICE, host=HOST, resource=Resource.TOPIC):
    return {
        operation.name.lower()
        for operation in list(Operation)[2:]
        if authorizer.allows(principal, host, operation, resource, name)
    }


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("", ""),
        ("allow read orders", "read describe"),
        ("allow write ord+", "write describe"),
        ("allow delete orders+", "delete describe"),
        ("allow alter *", "alter describe"),
        ("allow create orders User:*", "create"),
        ("allow alter_configs orders", "alter_configs describe_configs"),
        ("allow read ord, allow read orders2+, allow read *+, allow read orders User:bob", ""),
        ("allow read orders User:al*, allow read orders Group:alice", ""),
        (f"allow create orders {ALICE} {HOST}, allow read orders {ALICE} 192.0.2.2", "create"),
        ("allow read orders, deny read o+", "describe"),
        ("allow read orders, deny describe * User:*", "read"),
        ("allow all orders, deny all *", ""),
        (f"allow create orders, deny all orders {ALICE} 192.0.2.2", "create"),
    ],
)
def test_what_acls_allow(lines, expected):
    authorizer = authorizer_with(*filter(None, lines.split(",")))
    assert allowed(authorizer) == set(expected.split())
    assert allowed(authorizer, resource=Resource.GROUP) == set()


def test_no_denial_binds_a_super_user():
    assert "read" in allowed(authorizer_with("deny all * User:*"), principal="User:admin")


def test_an_open_cluster_is_closed_wherever_there_is_any_acl():
    authorizer = authorizer_with("deny write ord+ User:bob", is_open=True)
    assert allowed(authorizer) == set()
    assert "read" in allowed(authorizer, "other")


@pytest.mark.parametrize(
    ("written", "seen"), [("0:0:0:0:0:0:0:1", "::1"), ("::1", "::1"), (HOST, f"::ffff:{HOST}")]
)
def test_an_address_is_the_same_however_it_is_spelt(written, seen):
    authorizer = authorizer_with("allow create *", f"deny create * {ALICE} {written}")
    assert allowed(authorizer, host=seen) == set()
    assert allowed(authorizer, host="::2") == {"create"}


@pytest.mark.parametrize("name", ["orders", "orders" * 100])
def test_a_decision_does_not_outlive_its_acl(name):
    authorizer = authorizer_with("allow create ord+", "allow create the+")
    assert allowed(authorizer, name) == {"create"}
    authorizer.update(dict.fromkeys(acls("allow create ord+"), frozenset()))
    assert allowed(authorizer, name) == set()
    assert allowed(authorizer, "theirs") == {"create"}


def test_a_patterns_entries_are_gone_through_once_for_any_number_of_names():
    passes = []

    class Counted(frozenset):
        def __iter__(self):
            passes.append(self)
            return super().__iter__()

    authorizer = authorizer_with()
    authorizer.update({p: Counted(entries) for p, entries in acls("allow create *").items()})
    assert all(allowed(authorizer, f"t{number}") == {"create"} for number in range(10))
    assert len(passes) == 1


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("allow read a", False),
        ("allow all a", True),
        ("allow write a, deny write a", False),
        ("allow write ab+, deny write a+", False),
        ("allow write a+, deny write a, deny write ab+", True),
        ("allow write *, deny write a+", True),
        ("allow write a, deny all * User:*", False),
    ],
)
def test_whether_any_topic_can_be_written(lines, expected):
    authorizer = authorizer_with(*lines.split(","))
    assert authorizer.allows_some(ALICE, HOST, Operation.WRITE, Resource.TOPIC) is expected
