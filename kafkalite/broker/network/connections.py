"""Which connections a broker takes, and for how long it keeps them.

Brokers share the clients' listener, and are known only by their first request. From then on they
have places and memory of their own, so that clients cannot crowd out replication.

On a secured listener, the connections that have not yet logged in are a third kind. They too have
places and memory of their own, and little of either.
"""

import logging
from collections import Counter, OrderedDict
from collections.abc import Hashable

import trio

from kafkalite.broker.log_throttle import LogThrottle
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.settings import Settings
from kafkalite.broker.metadata.value_kinds import MAX_LONG
from kafkalite.net.budget import Account, Budget
from kafkalite.net.connection import Connection
from kafkalite.net.network import Socket
from kafkalite.net.pipeline import Pipeline
from kafkalite.net.turns import Turns

logger = logging.getLogger(__name__)

_BROKER_BUDGET_BYTES = 512 * 1024**2
_LOGIN_BUDGET_BYTES = 16 * 1024**2
_FILE_DESCRIPTORS = 192  # for open segments, syncs, listeners and ZooKeeper
_HALF_SENT_TIMEOUT = 120.0
_OVER_LIMIT_TIMEOUT = 5.0
_LOGIN_TIMEOUT = 10.0
_SWEEP_INTERVAL = 1.0
_MAX_SENDERS = 50_000  # only recent ones matter: a connection that stalls is soon closed as idle


class Channel:
    """One accepted connection. Its task runs inside `scope`."""

    def __init__(self, socket: Socket, owner: "Connections") -> None:
        self.socket = socket
        self.scope = trio.CancelScope()
        self.account = Account(owner.client_budget, lambda: owner.evict(self))
        self.connection = Connection(socket, owner.max_frame_bytes, self.account)
        self.pipeline = Pipeline(self.connection, self.account, owner.turns)
        self.is_placed = False  # as a client or as a broker
        self.quiet_for = 0.0  # seconds with no request or reply completed


class Connections:
    def __init__(self, settings: Settings, max_descriptors: int, has_logins: bool = False) -> None:
        # A share each for brokers' connections in and out, for those over the clients' limit, for
        # files that are being read or synced, and for those that are logging in.
        shares = 5 if has_logins else 4
        spare = max(max_descriptors - _FILE_DESCRIPTORS, 64)
        self._share = min(spare // 8, 512)
        self._max_clients = min(settings[config_keys.MAX_CONNECTIONS], spare - shares * self._share)
        self._max_per_host = settings[config_keys.MAX_CONNECTIONS_PER_IP]
        self._descriptors_decide = self._max_clients < settings[config_keys.MAX_CONNECTIONS]
        self._max_idle = _or_unlimited(settings[config_keys.CONNECTIONS_MAX_IDLE_MS]) / 1000
        self.max_frame_bytes = settings[config_keys.SOCKET_REQUEST_MAX_BYTES]
        self.client_budget = Budget(_or_unlimited(settings[config_keys.QUEUED_MAX_REQUEST_BYTES]))
        self._broker_budget = Budget(max(_BROKER_BUDGET_BYTES, 4 * self.max_frame_bytes))
        self._login_budget = Budget(_LOGIN_BUDGET_BYTES)
        self._max_login_bytes = settings[config_keys.SASL_MAX_RECEIVE_BYTES]
        self._logging_in: dict[Channel, None] = {}
        self._clients: dict[Channel, None] = {}
        self._brokers: dict[Channel, None] = {}
        self._over_limit: dict[Channel, None] = {}  # closed soon, unless they prove to be brokers
        self._clients_by_host: Counter[str] = Counter()
        self._closings = LogThrottle(logger, logging.WARNING)
        self.failures = LogThrottle(logger, logging.ERROR)
        self.turns = Turns()
        self.latest = LatestConnections()
        self.cut = 0  # connections that were closed for a reason worth logging

    def counts(self) -> dict[str, int]:
        unplaced = len(self._logging_in) + len(self._over_limit)
        return {"client": len(self._clients), "broker": len(self._brokers), "new": unplaced}

    def is_broker(self, channel: Channel) -> bool:
        return channel in self._brokers

    def accept(self, socket: Socket) -> Channel:
        channel = Channel(socket, self)
        self._receive(channel)
        return channel

    def accept_unauthenticated(self, socket: Socket) -> Channel:
        if len(self._logging_in) >= self._share:
            # The address with the most gives way, so that it cannot keep the others out.
            [(host, _)] = Counter(each.socket.peer.host for each in self._logging_in).most_common(1)
            oldest = next(each for each in self._logging_in if each.socket.peer.host == host)
            self.close(oldest, f"{self._share} connections are waiting to log in")
        channel = Channel(socket, self)
        channel.account.move_to(self._login_budget)
        channel.connection.max_frame_bytes = self._max_login_bytes
        self._logging_in[channel] = None
        return channel

    def admit(self, channel: Channel) -> bool:
        """For a connection that has logged in. Returns False if it was closed meanwhile."""
        if channel.scope.cancel_called:
            return False
        del self._logging_in[channel]
        channel.account.move_to(self.client_budget)
        channel.connection.max_frame_bytes = self.max_frame_bytes
        channel.quiet_for = 0.0
        self._receive(channel)
        return True

    def _receive(self, channel: Channel) -> None:
        if not self._refusal(channel):
            self.place_client(channel)
            return
        if len(self._over_limit) >= self._share:
            self._reject(next(iter(self._over_limit)))
        self._over_limit[channel] = None

    def place_client(self, channel: Channel) -> bool:
        """Closes the connection if there is no room for it."""
        if channel.scope.cancel_called or self._refusal(channel):
            self._reject(channel)
            return False
        self._over_limit.pop(channel, None)
        self._clients[channel] = None
        self._clients_by_host[channel.socket.peer.host] += 1
        channel.is_placed = True
        return True

    def place_broker(self, channel: Channel) -> None:
        if channel in self._brokers or channel.scope.cancel_called:
            return
        if len(self._brokers) >= self._share:  # most likely left by a host that lost power
            quietest = max(self._brokers, key=lambda other: other.quiet_for)
            self.close(quietest, f"brokers already have {self._share} connections here")
        self.remove(channel)
        self._brokers[channel] = None
        channel.account.move_to(self._broker_budget)
        channel.is_placed = True

    def evict(self, channel: Channel) -> None:
        limit = "the brokers' budget" if channel in self._brokers else "queued.max.request.bytes"
        if channel in self._logging_in:
            limit = "the budget for logging in"
        self.close(channel, f"it holds {channel.account.held} bytes, and {limit} is used up")
        # Its task ends only after this turn, in which others may need the room.
        channel.connection.discard()

    def close(self, channel: Channel, reason: object = None) -> None:
        if reason and not channel.scope.cancel_called:
            self.cut += 1
            self._closings.log("Closing the connection from %s: %s", channel.socket.peer, reason)
        self.remove(channel)
        channel.pipeline.stop()
        channel.scope.cancel()

    def remove(self, channel: Channel) -> None:
        channel.account.move_to(None)
        self._logging_in.pop(channel, None)
        self._brokers.pop(channel, None)
        self._over_limit.pop(channel, None)
        if channel in self._clients:
            del self._clients[channel]
            host = channel.socket.peer.host
            self._clients_by_host[host] -= 1
            if not self._clients_by_host[host]:
                del self._clients_by_host[host]

    def _refusal(self, channel: Channel) -> str | None:
        if self._clients_by_host[channel.socket.peer.host] >= self._max_per_host:
            return f"its address has the {self._max_per_host} that max.connections.per.ip allows"
        if len(self._clients) >= self._max_clients:
            limit = "the limit on open files" if self._descriptors_decide else "max.connections"
            return f"clients have the {self._max_clients} that {limit} allows"
        return None

    def _reject(self, channel: Channel) -> None:
        self.close(channel, self._refusal(channel) or "there was no room when it came")

    async def sweep(self) -> None:
        """The one timer. It counts its own rounds, so a pause of this process is nobody's fault."""
        interval = max(min(_SWEEP_INTERVAL, self._max_idle / 4), 0.05)
        while True:
            await trio.sleep(interval)
            for channel in [*self._over_limit, *self._clients, *self._brokers]:
                self._inspect(channel, interval)
            for channel in [*self._logging_in]:
                channel.quiet_for += interval  # whatever it sends
                if channel.quiet_for > _LOGIN_TIMEOUT:
                    self.close(channel, f"it has not logged in after {_LOGIN_TIMEOUT:g} s")

    def _inspect(self, channel: Channel, interval: float) -> None:
        pipeline, account = channel.pipeline, channel.account
        channel.quiet_for = 0.0 if pipeline.has_progressed else channel.quiet_for + interval
        pipeline.has_progressed = False
        # What a throttled client has sent waits for us, so it is only idle.
        is_holding = account.held and (pipeline.is_sending or not pipeline.muted_until)
        if is_holding:
            account.stalled_for += interval
        if not channel.is_placed:
            if channel.quiet_for > _OVER_LIMIT_TIMEOUT:
                self._reject(channel)
        elif pipeline.is_working:
            # Nothing reads from the socket meanwhile, so nothing else would notice.
            if channel.quiet_for > _SWEEP_INTERVAL and channel.socket.has_hung_up():
                self.close(channel)
        elif pipeline.is_sending:
            if account.stalled_for > self._max_idle:
                self.close(channel, "it left a reply unread for connections.max.idle.ms")
        elif is_holding:
            if account.stalled_for > (timeout := min(_HALF_SENT_TIMEOUT, self._max_idle)):
                self.close(channel, f"its request is still incomplete after {timeout:g} s")
        elif channel.quiet_for > self._max_idle and channel in self._clients:
            logger.debug("Closing the idle connection from %s", channel.socket.peer)
            self.close(channel)


class LatestConnections:
    """Which connection each transactional producer or committing consumer has most lately moved to.

    A connection is known by when it was opened.
    """

    def __init__(self) -> None:
        # By the sender's hash, since a transactional id may be 32 KB long.
        self._opened_at: OrderedDict[int, float] = OrderedDict()

    def use(self, sender: Hashable, opened_at: float) -> bool:
        """Returns False if the sender has already used a newer connection."""
        key = hash(sender)
        if opened_at < self._opened_at.get(key, opened_at):
            return False
        self._opened_at[key] = opened_at
        self._opened_at.move_to_end(key)
        if len(self._opened_at) > _MAX_SENDERS:
            self._opened_at.popitem(last=False)
        return True


def _or_unlimited(limit: int) -> int:
    return limit if limit > 0 else MAX_LONG
