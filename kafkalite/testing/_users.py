"""The users of a secured cluster, and their rights."""

from collections.abc import Sequence

from kafkalite.client import Acl
from kafkalite.local.errors import ClusterError
from kafkalite.local.keyring import Keyring, new_password
from kafkalite.local.readiness import ask_logged_in
from kafkalite.local.user import User
from kafkalite.protocol.acls import Operation, PatternType, Permission, Resource
from kafkalite.protocol.messages.describe_acls import DESCRIBE_ACLS, DescribeAclsRequest
from kafkalite.testing._records import Door, open_admin
from kafkalite.testing._servers import Servers
from kafkalite.testing._view import wait


def keyring_of(servers: Servers) -> Keyring:
    if not servers.keyring:
        raise ClusterError("Only a cluster made with secure=True has users.")
    return servers.keyring


def add(servers: Servers, door: Door, name: str, rights: Sequence[tuple[str, str, str]]) -> User:
    keyring, principal = keyring_of(servers), f"User:{name}"
    if not all(isinstance(right, tuple) and len(right) == 3 for right in rights):
        raise TypeError('Each right is a tuple, such as ("topic", "orders", "write").')
    with open_admin(door) as admin:
        if name == keyring.broker.name or name in admin.describe_users():
            raise ClusterError(f"There is already a user {name!r}.")
        if acls := [Acl(kind, what, principal, operation) for kind, what, operation in rights]:
            admin.create_acls(acls)
    ports = [servers.ports[each] for each in servers.running()]
    user = User(name, new_password(), str(keyring.ca_file))
    keyring.enrol(user, ports)

    request = DescribeAclsRequest(
        Resource.ANY, None, PatternType.ANY, principal, None, Operation.ANY, Permission.ANY
    )

    def find_laggard() -> str | None:
        for port in ports:
            known = ask_logged_in(port, keyring.broker.security, DESCRIBE_ACLS, request)
            if not known or sum(len(each.acls) for each in known.resources) < len(set(acls)):
                return f"the broker on port {port} had not heard of all the rights of {name!r}"
        return None

    wait(find_laggard)
    return user
