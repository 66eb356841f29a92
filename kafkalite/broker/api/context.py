"""What a handler has to work with."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

import trio

from kafkalite.broker.api.fetch_session import FetchSessions
from kafkalite.broker.controller.controller_election import ControllerElection
from kafkalite.broker.groups.coordinator import GroupCoordinator
from kafkalite.broker.limits import Limits
from kafkalite.broker.log.directories import LogDirectories
from kafkalite.broker.log_throttle import LogThrottle
from kafkalite.broker.metadata.cache import MetadataCache
from kafkalite.broker.metadata.control import Identity
from kafkalite.broker.metadata.entities import EntityConfigs
from kafkalite.broker.metadata.lost_peers import LostPeers
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.network.connections import Connections
from kafkalite.broker.network.scram_logins import ScramLogin, ScramLogins
from kafkalite.broker.quotas import Quotas
from kafkalite.broker.replication.controller_link import ControllerLink
from kafkalite.broker.replication.manager import ReplicaManager
from kafkalite.broker.transactions.coordinator import TransactionCoordinator
from kafkalite.broker.transactions.markers import Markers
from kafkalite.broker.transactions.producer_ids import ProducerIds
from kafkalite.broker.transactions.verification import Verifier
from kafkalite.net.network import Address
from kafkalite.net.pacer import Pacer
from kafkalite.net.peer import Dialer
from kafkalite.net.turns import Turns
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.api import Request, RequestHeader, Response
from kafkalite.store.interface import Store

if TYPE_CHECKING:
    from kafkalite.broker.api.handler import ServedApi
    from kafkalite.broker.security.acl_store import AclStore


ANONYMOUS = "User:ANONYMOUS"


class Disconnect(Exception):
    """The protocol has no way to refuse this request but to close the connection."""


Handle = Callable[["Context", Request], Awaitable[Response]]
# A topic and a partition that a request is about. None is for what it does not name, or for a topic
# whose id is unknown.
RequestPart = tuple[str | None, int | None]
# The error code for such a part, or 0 to let it through.
Verdict = Callable[[str | None, int | None], int]


class Interceptor(Protocol):
    """Stands in front of every client API. Only a broker that was started for tests has one."""

    async def __call__(
        self,
        context: "Context",
        parts: Callable[[], list[RequestPart]],
        proceed: Callable[[], Awaitable[Response]],
        refuse: Callable[[Verdict], Awaitable[Response]],
    ) -> Response: ...


class Meter(Protocol):
    """Counts the requests, for the metrics."""

    def record(
        self, api: str, size: int, began: float, response: object, reply: object
    ) -> None: ...


@dataclass
class Services:
    """The parts of one broker."""

    cache: MetadataCache
    directories: LogDirectories
    replicas: ReplicaManager
    dialer: Dialer
    controller: ControllerLink
    election: ControllerElection
    groups: GroupCoordinator
    transactions: TransactionCoordinator
    markers: Markers
    verifier: Verifier
    producer_ids: ProducerIds
    now_ms: Callable[[], int]
    connections: Connections
    entities: EntityConfigs = field(default_factory=EntityConfigs)
    fetch_sessions: FetchSessions = field(default_factory=FetchSessions)
    reached_peers: set[Identity] = field(default_factory=set)  # whose death would be noticed
    lost_peers: LostPeers = field(default_factory=LostPeers)
    large_expansions: trio.Semaphore = field(default_factory=lambda: trio.Semaphore(1))
    # Each request that is passed on to the controller takes one of its connections for brokers.
    forwarding: trio.Semaphore = field(default_factory=lambda: trio.Semaphore(16))
    acls: "AclStore | None" = None  # with no authorizer, everyone may do everything
    denials: LogThrottle = field(
        default_factory=lambda: LogThrottle(logging.getLogger("kafkalite.authorizer"), logging.INFO)
    )
    handlers: "Mapping[int, ServedApi]" = field(default_factory=dict)  # by API key
    interceptor: Interceptor | None = None
    meter: Meter | None = None  # with metrics.listener
    store: Store | None = None  # the session that it last registered in
    has_joined: bool = False
    has_sasl: bool = False  # on any listener
    quotas: Quotas = field(init=False)
    logins: ScramLogins = field(init=False)
    limits: Limits = field(init=False)

    def __post_init__(self) -> None:
        self.quotas = Quotas(self.entities)
        self.logins = ScramLogins(self.entities, self.connections, self.dialer)
        self.limits = Limits(self.cache)

    async def wait_until_joined(self) -> None:
        """Until the controller's first update, this broker would tell clients of no cluster."""
        while self.cache.broker_id not in self.cache.brokers and not self.has_joined:
            await self.cache.wait_for_change()
        self.has_joined = True


@dataclass(eq=False)
class Context:
    """One connection, and the request on it that is being handled."""

    services: Services
    listener_name: str
    peer: Address
    principal: str = ANONYMOUS  # settled before any handler but those of the login runs
    login: ScramLogin | None = None
    header: RequestHeader = field(default=RequestHeader(-1, -1, -1, None))
    # The producer, epoch and sequence of the first batch that each partition turned away.
    refused_batches: dict[PartitionKey, tuple[int, int, int]] = field(default_factory=dict)
    turns: Turns = field(default_factory=Turns)
    new_wakeup: Callable[[], Wakeup] = Wakeup  # which can be awaited in a turn
    pacer: Pacer = field(default_factory=Pacer)
    has_hung_up: Callable[[], bool] = lambda: False
    opened_at: float = 0.0  # by the loop's clock
    was_throttled: bool = False  # after its last produce or fetch

    @property
    def version(self) -> int:
        return self.header.api_version

    def topic_name(self, name: str | None, topic_id: bytes) -> str | None:
        """For a topic that a request may name by its id instead. None if that is not known."""
        return self.services.cache.topic_names.get(topic_id) if name is None else name

    def brokers(self) -> list[tuple[int, str, int, str | None]]:
        """The id, host, port and rack of each broker that this client can reach."""
        live = self.services.cache.brokers.values()
        return [(b.id, *address, b.rack) for b in live if (address := self.address_of(b.id))]

    def address_of(self, broker_id: int) -> Address | None:
        """Where this client can reach a broker: on the same listener as it reached this one."""
        broker = self.services.cache.brokers.get(broker_id)
        return broker.endpoints.get(self.listener_name) if broker else None
