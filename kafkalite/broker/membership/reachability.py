"""Checks, before a broker first registers, that it and its peers can get through to each other.

Without them it would start, and then wait for ever for a controller that cannot reach it.
"""

import contextlib
from collections.abc import Mapping

import trio

from kafkalite.broker.controller import reads
from kafkalite.broker.host import BrokerError, Host
from kafkalite.broker.metadata import znodes
from kafkalite.broker.metadata.control import IDENTIFY, Identity
from kafkalite.broker.metadata.entities import EntityConfigs
from kafkalite.broker.metadata.model import BrokerInfo
from kafkalite.broker.security.users import credentials_of
from kafkalite.net.network import Address, is_loopback
from kafkalite.net.peer import PEER_FAILURES, Dialer, Empty
from kafkalite.protocol.scram import SCRAMS
from kafkalite.store.interface import Store

_PROBE_TIMEOUT = 2.0


async def check_reachability(
    store: Store, host: Host, dialer: Dialer, entities: EntityConfigs, broker_id: int, own: Address
) -> None:
    await _check_own_login(store, dialer, entities)
    await check_loopback(store, host, dialer, broker_id, own)


async def _check_own_login(store: Store, dialer: Dialer, entities: EntityConfigs) -> None:
    login = dialer.credentials.login if dialer.credentials else None
    if not login or login.mechanism not in SCRAMS:
        return
    stored = credentials_of(entities.configs, login.username).get(login.mechanism)
    if stored:
        salted = await login.salted_password(stored.salt, stored.iterations)
        if SCRAMS[login.mechanism].credential(salted, stored.salt, stored.iterations) == stored:
            return
    remedy = f"run: kl-configs --zookeeper ADDRESS --alter --user {login.username} --add-config"
    if store.name != Store.name:
        remedy = "format a new cluster's voters with --add-scram"
    raise BrokerError(
        f"Brokers log in to each other as {login.username}, for whom {store.name} holds "
        f"{'another' if stored else 'no'} {login.mechanism} password. Correct sasl.jaas.config, or "
        f"{remedy} {login.mechanism}"
    )


async def check_loopback(
    store: Store, host: Host, dialer: Dialer, broker_id: int, own: Address
) -> None:
    """A loopback address will do between brokers only while they are all on one machine."""
    for peer in await reads.read_brokers(store, None):
        theirs = peer.endpoints.get(dialer.listener_name)
        if peer.id == broker_id or not theirs:
            continue
        if is_loopback(theirs.host):
            is_remote = await _is_named_otherwise(store, host, peer)
            if is_remote and (found := await identify(dialer, peer.endpoints, _PROBE_TIMEOUT)):
                is_remote = found.broker_id != peer.id
        else:
            is_remote = is_loopback(own.host) and not await _is_of_this_machine(host, theirs)
        if is_remote and is_loopback(own.host):
            raise BrokerError(
                f"Broker {peer.id} is on another machine, and could not reach this one at {own}. "
                "Set listeners and advertised.listeners to an address that it can reach."
            )
        if is_remote:
            raise BrokerError(
                f"Broker {peer.id} is on another machine, and cannot be reached at {theirs}, which "
                "it advertises. Correct its listeners and advertised.listeners, and restart it."
            )


async def _is_named_otherwise(store: Store, host: Host, peer: BrokerInfo) -> bool:
    """Only a hint: a laptop changes its name with its network."""
    path = znodes.registration_path(peer.id)
    node = await store.get(path)
    return (
        node is not None and znodes.decode(path, node, znodes.RegistrationZnode).host != host.name
    )


async def identify(
    dialer: Dialer, endpoints: Mapping[str, Address], timeout: float
) -> Identity | None:
    """Who is at that address, if a broker answers there in time."""
    with (
        trio.move_on_after(timeout),
        contextlib.suppress(*PEER_FAILURES),
        await dialer.dial(endpoints) as peer,
    ):
        return await peer.call(IDENTIFY, Empty())
    return None


async def _is_of_this_machine(host: Host, address: Address) -> bool:
    """A machine can listen only on its own addresses."""
    try:
        for listener in await host.network.listen(Address(address.host, 0)):
            listener.close()
    except (OSError, ValueError):
        return False
    return True
