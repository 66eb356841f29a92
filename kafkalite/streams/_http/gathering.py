"""Collects a query's rows from the workers that hold its partitions.

The request itself is passed on. A worker that gets it so answers for whichever of its partitions it
has, and asks nobody else. Workers may disagree about owners during a rebalance, so the one that was
called keeps asking until every partition has been answered for.
"""

from collections.abc import Callable, Iterable
from http import HTTPStatus
from typing import Annotated, Any

import msgspec
import trio
from msgspec import Meta, Raw, Struct
from starlette.requests import Request

from kafkalite.streams._http.values import as_json
from kafkalite.streams._runtime import NotReadyError, Worker
from kafkalite.streams._state.readers import Reader
from kafkalite.web.errors import HttpError
from kafkalite.web.peers import Peers, PeerUnreachable

_RETRY_S = 0.1
_PEER_TIMEOUT_S = 3  # A frozen owner must leave time to ask its standby.


class Options(Struct):
    stale: bool = False  # A standby, or a copy that is being restored, may answer.
    wait: Annotated[float, Meta(ge=0, le=300)] = 5  # in seconds, for a partition that is moving


class Share(Struct):
    """One partition's part of an answer."""

    partition: int
    rows: list[Raw]
    is_stale: bool


class Gathering:
    def __init__(
        self,
        worker: Worker,
        peers: Peers,
        request: Request,
        store: str,
        options: Options,
        read: Callable[[Reader], Iterable[Any]],
    ) -> None:
        self._worker, self._peers, self._request = worker, peers, request
        self._store, self._options, self._read = store, options, read
        self._deadline = trio.current_time() + options.wait
        self._shares: dict[int, Share] = {}
        self._obstacles: dict[int, str] = {}

    async def gather(self, partitions: Iterable[int]) -> list[Share]:
        wanted = list(partitions)
        while True:
            asked: dict[str, str] = {}
            for partition in wanted:
                if partition not in self._shares and not self.local([partition]):
                    await self._ask_holders(partition, asked)
            missing = [each for each in wanted if each not in self._shares]
            if not missing:
                return [self._shares[each] for each in wanted]
            if trio.current_time() >= self._deadline:
                problem = f"Partition {missing[0]} of {self._store} cannot be read just now."
                message = f"{problem} {self._obstacles[missing[0]]}"
                raise HttpError(message, HTTPStatus.SERVICE_UNAVAILABLE, {"Retry-After": "1"})
            await trio.sleep(_RETRY_S)

    def local(self, partitions: Iterable[int]) -> list[Share]:
        """The shares of those that this worker can answer for."""
        found = []
        for partition in partitions:
            for stale in (False, True) if self._options.stale else (False,):
                try:
                    reader = self._worker.store(self._store, partition, stale=stale)
                except NotReadyError as error:
                    self._obstacles[partition] = str(error)
                    continue
                self._shares[partition] = Share(
                    partition, [*map(as_json, self._read(reader))], stale
                )
                found.append(self._shares[partition])
                break
        return found

    async def _ask_holders(self, partition: int, asked: dict[str, str]) -> None:
        """`asked` has, for each worker asked in this round, why it may have left something out."""
        try:
            owner = self._worker.owners(self._store)[partition]
        except NotReadyError as error:
            self._obstacles[partition] = str(error)
            return
        urls = list(owner.standbys) if self._options.stale else []
        if not owner.is_local:
            self._obstacles[partition] = "Its worker was started without --port."
            urls[:0] = filter(None, [owner.endpoint])
        for url in urls:
            if partition not in self._shares:
                asked[url] = asked.get(url) or await self._ask(url)
                self._obstacles[partition] = asked[url]

    async def _ask(self, url: str) -> str:
        try:
            reply = await self._peers.forward(self._request, url, _PEER_TIMEOUT_S)
        except PeerUnreachable as error:
            return str(error)
        body = bytes(reply.body)
        try:
            shares = msgspec.json.decode(body, type=list[Share])
        except msgspec.DecodeError:
            return f"{url} says: {body[:300].decode(errors='replace')}"
        for share in shares:
            self._shares.setdefault(share.partition, share)
        return f"{url} is restoring it, or has given it up."
