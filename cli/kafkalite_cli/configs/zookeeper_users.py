"""Users' passwords in ZooKeeper itself: brokers that use SCRAM need a user before they start."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TypeVar

import click
import trio

from kafkalite.broker.metadata.entities import EntityConfigs, edit_entity, user_entity
from kafkalite.broker.metadata.zookeeper_access import SET_ACL, access_file, is_on, read_access
from kafkalite.broker.security.users import Change, credentials_of, user_names, with_changes
from kafkalite.broker.store_access import PROTECTION
from kafkalite.protocol.messages.alter_user_scram_credentials import ScramCredentialDeletion
from kafkalite.protocol.scram import SCRAMS
from kafkalite.store.interface import Store
from kafkalite_cli.shared import entries, flags
from kafkalite_cli.shared.command import warn
from kafkalite_zk.client.store import open_kazoo_store

T = TypeVar("T")


def with_store(address: str, file: Path | None, work: Callable[[Store], Awaitable[T]]) -> T:
    file = access_file(file)
    access = read_access(file)
    protects = is_on({key: entry.value for key, entry in entries.from_file(file).items()}, SET_ACL)

    async def run() -> T:
        with trio.move_on_after(30):
            async with open_kazoo_store(
                address,
                session_timeout=10,
                connection_timeout=10,
                access=access,
                protection=PROTECTION if protects else None,
            ) as store:
                await store.join_protection()
                return await work(store)
        raise click.ClickException(f"ZooKeeper at {address} stopped answering.")

    result = trio.run(run)
    if not protects and flags.given("--add-config", "--add-config-file"):
        warn(
            "Anyone who reaches ZooKeeper can read a new user's salted password. To hide it, "
            f"give --zk-tls-config-file a broker's file that has {SET_ACL}=true."
        )
    return result


async def read_users(name: str | None, store: Store) -> dict[str, dict[str, int]]:
    entities = EntityConfigs()
    await entities.load(store)
    users = {
        user: {mechanism: credential.iterations for mechanism, credential in found.items()}
        for user in ([name] if name else user_names(entities.configs))
        if (found := credentials_of(entities.configs, user))
    }
    if name and not users:
        raise click.ClickException(f"The user {name!r} has no SCRAM credential.")
    return users


async def write_user(
    user: str, added: Mapping[str, tuple[str, int]], deleted: list[str], store: Store
) -> None:
    """`added` has a password and its iterations for each mechanism."""
    changes: list[Change] = [ScramCredentialDeletion(user, SCRAMS[name].number) for name in deleted]
    changes += (SCRAMS[name].upsertion(user, *password) for name, password in added.items())
    await edit_entity(store, user_entity(user), partial(with_changes, changes))
