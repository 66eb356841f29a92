"""Keeps a cluster from having both ACLs and a broker without an authorizer.

Such a broker would serve what the ACLs deny. So it does not register while there are any, and none
can be added while it is registered.
"""

import contextlib

import trio

from kafkalite.broker.metadata import znodes
from kafkalite.broker.security.acl_znodes import PARENTS, TIMEOUT, no_answer
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.store.interface import SessionExpired, Store


async def unenforced_acls(store: Store) -> str | None:
    """What to tell the operator, if there are any."""
    for parent, node in zip(PARENTS, await store.get_many(list(PARENTS)), strict=True):
        if node and (names := await store.children(parent)):
            return (
                f"{store.name} holds ACLs, such as {parent}/{names[0]}, which would not be "
                "enforced. Set authorizer.class.name. To be rid of them, use kl-acls while it is "
                "set."
            )
    return None


async def why_no_new_acls(store: Store | None) -> ApiError | None:
    with trio.move_on_after(TIMEOUT), contextlib.suppress(SessionExpired):
        if store:
            return await _missing_authorizer(store)
    return no_answer()


async def _missing_authorizer(store: Store) -> ApiError | None:
    ids = [int(name) for name in await store.children(znodes.BROKER_IDS) if name.isdecimal()]
    paths = [znodes.registration_path(each) for each in ids]
    for broker_id, path, node in zip(ids, paths, await store.get_many(paths), strict=True):
        if node and not znodes.decode(path, node, znodes.RegistrationZnode).has_authorizer:
            return ApiError(
                ErrorCode.SECURITY_DISABLED,
                f"Broker {broker_id} has no authorizer, and would not enforce ACLs. First restart "
                "every broker with authorizer.class.name.",
            )
    return None
