"""Which connections have logged in with which SCRAM password. A login ends when its password does.

PLAIN's users need none of this: they change only with a restart.
"""

import contextlib
import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import trio

from kafkalite.broker.metadata.entities import Entity, EntityConfigs, user_entity
from kafkalite.broker.network.connections import Channel, Connections
from kafkalite.broker.security.decoys import Decoys
from kafkalite.net.peer import Dialer

logger = logging.getLogger(__name__)

_LAST_REPLY_TIMEOUT = 1.0


class _Password(NamedTuple):
    entity: Entity
    mechanism: str
    stored: str | None  # as the user's settings had it


@dataclass(eq=False)
class ScramLogin:
    channel: Channel
    user: str
    password: _Password


class ScramLogins:
    def __init__(self, entities: EntityConfigs, connections: Connections, dialer: Dialer) -> None:
        self.decoys = Decoys(entities)
        self.own = dialer.credentials.login if dialer.credentials else None  # this broker's
        self._entities = entities
        self._connections = connections
        self._open: dict[_Password, dict[ScramLogin, None]] = {}
        entities.listeners.append(self._close_outdated)

    def add(self, channel: Channel, user: str, mechanism: str) -> ScramLogin:
        """For a connection that has just proved the password which the user has at present."""
        login = ScramLogin(channel, user, self._present(user_entity(user), mechanism))
        self._keep(login)
        return login

    def remove(self, login: ScramLogin) -> None:
        if others := self._open.get(login.password):
            others.pop(login, None)
            if not others:
                del self._open[login.password]

    @contextlib.contextmanager
    def changing(self, login: ScramLogin, chosen: str | None) -> Iterator[None]:
        """Spare a connection while it changes its own user, so that it hears the outcome.

        It stays logged in only if the password is then as it was, or is the one that it has chosen.
        """
        self.remove(login)
        try:
            yield
        finally:
            present = self._present(login.password.entity, login.password.mechanism)
            if present.stored and present.stored in (login.password.stored, chosen):
                login.password = present
                self._keep(login)
            else:
                login.channel.pipeline.muted_until = math.inf
                login.channel.scope.deadline = trio.current_time() + _LAST_REPLY_TIMEOUT

    def _keep(self, login: ScramLogin) -> None:
        self._open.setdefault(login.password, {})[login] = None

    def _present(self, entity: Entity, mechanism: str) -> _Password:
        return _Password(entity, mechanism, self._entities.configs.get(entity, {}).get(mechanism))

    def _close_outdated(self) -> None:
        own = self.own and (self.own.username, self.own.mechanism)
        for password in [p for p in self._open if p != self._present(p.entity, p.mechanism)]:
            spared = None
            for login in self._open.pop(password):
                # Closing these would stop all replication. A new password for the brokers takes a
                # restart of each, and that closes them.
                is_own = (login.user, password.mechanism) == own
                if is_own and self._connections.is_broker(login.channel):
                    spared = login.user
                else:
                    why = f"the password of {login.user[:200]!a} has been changed or deleted"
                    self._connections.close(login.channel, why)
            if spared:
                logger.warning(
                    "The password of %a, with which brokers log in, has been changed or deleted. "
                    "They keep their connections, and can make new ones only if sasl.jaas.config "
                    "has the stored password",
                    spared,
                )
