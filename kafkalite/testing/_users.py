"""The users of a secured cluster, and their rights."""

from collections.abc import Sequence

from kafkalite.client import Acl
from kafkalite.local.cluster import LocalCluster
from kafkalite.local.errors import ClusterError
from kafkalite.local.readiness import ask_logged_in
from kafkalite.local.security_files import SecurityFiles, new_password
from kafkalite.local.user import User
from kafkalite.protocol.acls import Operation, PatternType, Permission, Resource
from kafkalite.protocol.messages.describe_acls import DESCRIBE_ACLS, DescribeAclsRequest
from kafkalite.testing._metadata import wait
from kafkalite.testing._records import Endpoint, open_admin


def security_files(cluster: LocalCluster) -> SecurityFiles:
    if not cluster.is_secure:
        raise ClusterError("Only a cluster made with secure=True has users.")
    return cluster.security_files


def add(
    cluster: LocalCluster, endpoint: Endpoint, name: str, rights: Sequence[tuple[str, str, str]]
) -> User:
    files, principal = security_files(cluster), f"User:{name}"
    if not all(isinstance(right, tuple) and len(right) == 3 for right in rights):
        raise TypeError('Each right is a tuple, such as ("topic", "orders", "write").')
    with open_admin(endpoint) as admin:
        if name == files.broker.name or name in admin.describe_users():
            raise ClusterError(f"There is already a user {name!r}.")
        if acls := [Acl(kind, what, principal, operation) for kind, what, operation in rights]:
            admin.create_acls(acls)
    ports = [cluster.broker_ports[each] for each in cluster.running_brokers()]
    user = User(name, new_password(), str(files.ca_file))
    files.add_user(user, ports)

    request = DescribeAclsRequest(
        Resource.ANY, None, PatternType.ANY, principal, None, Operation.ANY, Permission.ANY
    )

    def find_unaware_broker() -> str | None:
        for port in ports:
            known = ask_logged_in(port, files.broker.security, DESCRIBE_ACLS, request)
            if not known or sum(len(each.acls) for each in known.resources) < len(set(acls)):
                return f"the broker on port {port} had not heard of all the rights of {name!r}"
        return None

    wait(find_unaware_broker)
    return user
