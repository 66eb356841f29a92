"""ACLs that are in ZooKeeper, as a broker without an authorizer sees them."""

from kafkalite.security.acl_znodes import PARENTS
from kafkalite_zk.store import Store


async def unenforced_acls(store: Store) -> str | None:
    """What to tell the operator, if there are any."""
    for parent, node in zip(PARENTS, await store.get_many(list(PARENTS)), strict=True):
        if node and (names := await store.children(parent)):
            return (
                f"ZooKeeper holds ACLs, such as {parent}/{names[0]}, which would not be enforced. "
                "Set authorizer.class.name. To be rid of them, use kl-acls while it is set."
            )
    return None
