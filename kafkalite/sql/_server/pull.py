"""Pull queries: each partition's rows are read from the server whose worker has its state.

Servers may disagree about that during a rebalance. So one that is asked answers for all of the
partitions or for none, and asks nobody else. The first server keeps trying until it has them all.
"""

from collections import defaultdict
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any

import msgspec
import trio
from starlette.requests import Request

from kafkalite.sql._errors import SqlError
from kafkalite.sql._planning.pull import PullQuery
from kafkalite.sql._planning.rows import Row
from kafkalite.sql._server.persistent import PersistentQueries
from kafkalite.sql._server.replies import RowReply, row_encoder
from kafkalite.sql._server.running import Running
from kafkalite.streams import NotReadyError, Worker
from kafkalite.web.errors import HttpError
from kafkalite.web.peers import Peers, PeerUnreachable

PEER_ROUTE = "/peer/rows"

_PATIENCE = 30.0  # for a partition that is moving: longer than it takes to notice a dead server
_RETRY = 0.05
_PEER_TIMEOUT = 5.0
_PAGE = 1000  # stored rows that are read before other tasks get to run

Wanted = dict[int, list[Row] | None]  # for each partition, the keys to look up, or None for all


class PeerRequest(msgspec.Struct):
    statement: str
    properties: dict[str, Any]
    application: str
    partitions: list[int]


class _LimitReached(Exception):
    pass


class Pull:
    """One query's answer."""

    def __init__(self, query: PullQuery, queries: PersistentQueries, reply: RowReply) -> None:
        self._query, self._queries, self._reply = query, queries, reply
        self._encode = row_encoder(query.columns)
        self._count = 0

    async def answer(
        self, request: Request, peers: Peers, statement: str, properties: dict[str, Any]
    ) -> None:
        self._reply.add_header(None, self._query.columns, queryType="PULL")
        asking = PeerRequest(statement, properties, self._running().application, [])
        done: set[int] = set()
        deadline = trio.current_time() + _PATIENCE
        while self._query.limit != 0:
            count = self._count
            try:
                for url, wanted in self._holders(done).items():
                    if url is None:
                        await self._read_here(wanted)
                    else:
                        asking.partitions = list(wanted)
                        await self._read_there(request, peers, url, asking)
                    done.update(wanted)
                    count, deadline = self._count, trio.current_time() + _PATIENCE
                return
            except _LimitReached:
                return
            except (NotReadyError, PeerUnreachable) as error:
                # To try again after some of a partition's rows would give those twice.
                if self._count > count or trio.current_time() >= deadline:
                    message = f"The {self._query.table} cannot be read just now. {error}"
                    raise HttpError(message, HTTPStatus.SERVICE_UNAVAILABLE) from None
            await trio.sleep(_RETRY)

    async def answer_peer(self, asked: PeerRequest) -> None:
        try:
            if self._running().application != asked.application:
                raise NotReadyError("Its catalogue is not the same as the first server's.")
            wanted = self._wanted(self._worker())
            await self._read_here({n: wanted[n] for n in asked.partitions if n in wanted})
        except _LimitReached:
            pass
        except NotReadyError as error:
            raise HttpError(str(error), HTTPStatus.SERVICE_UNAVAILABLE) from None

    def _running(self) -> Running:
        if not (running := self._queries.of(self._query.query_id)):
            raise SqlError(f"The query that kept the {self._query.table} has ended.")
        return running

    def _worker(self) -> Worker:
        running, id = self._running(), self._query.query_id
        if running.error:
            raise HttpError(f"{id} has failed: {running.error}", HTTPStatus.SERVICE_UNAVAILABLE)
        if not running.worker:
            raise NotReadyError(f"{id} is starting.")
        return running.worker

    def _wanted(self, worker: Worker) -> Wanted:
        spec = worker.topology.stores[self._query.store.name]
        if self._query.keys is None:
            return dict.fromkeys(range(spec.partitions))
        wanted: dict[int, list[Row]] = defaultdict(list)
        for key in self._query.keys:
            known = spec.partition(
                self._query.stored_key(key)
            )  # None where a topic's producer chose
            for partition in range(spec.partitions) if known is None else [known]:
                wanted[partition].append(key)
        return {**wanted}

    def _holders(self, done: set[int]) -> dict[str | None, Wanted]:
        """By each server's URL, and None for this one."""
        worker, holders = self._worker(), defaultdict[str | None, Wanted](dict)
        owners = worker.owners(self._query.store.name)
        for partition, keys in self._wanted(worker).items():
            if partition not in done:
                owner = owners[partition]
                holders[None if owner.is_local else owner.endpoint][partition] = keys
        return holders

    async def _read_here(self, wanted: Wanted) -> None:
        store, worker, read = self._query.store.name, self._worker(), 0
        readers = {partition: worker.store(store, partition) for partition in wanted}
        for partition, keys in wanted.items():
            for row in self._query.rows(readers[partition], keys):
                if row is not None:
                    self._add([self._encode(row)])
                if (read := read + 1) % _PAGE == 0:
                    await self._reply.flush(even_if_empty=read % (100 * _PAGE) == 0)
                    await trio.lowlevel.checkpoint()
                    for each in wanted:  # It may have moved meanwhile, and its state be stale.
                        self._worker().store(store, each)

    async def _read_there(
        self, request: Request, peers: Peers, url: str, asking: PeerRequest
    ) -> None:
        body, rest = msgspec.json.encode(asking), b""
        async with peers.stream(request, url, PEER_ROUTE.encode(), body, _PEER_TIMEOUT) as reply:
            if not reply.is_success:
                raise _peers_error(url, await reply.aread())
            async for chunk in reply.aiter_bytes():
                *lines, rest = (rest + chunk).split(b"\n")
                if lines and lines[-1].startswith(b"{"):
                    raise _peers_error(url, lines[-1])
                self._add([line for line in lines if line])
                if self._reply.held_bytes > 64 * 1024:
                    await self._reply.flush()

    def _add(self, rows: Sequence[bytes]) -> None:
        for row in rows:
            self._reply.add_row(row)
            self._count += 1
            if self._count == self._query.limit:
                raise _LimitReached


class _Refusal(msgspec.Struct):
    error_code: int
    message: str


def _peers_error(url: str, body: bytes) -> Exception:
    try:
        refusal = msgspec.json.decode(body, type=_Refusal)
    except msgspec.DecodeError:
        return NotReadyError(f"{url} does not answer as a SQL server does.")
    if refusal.error_code == 40001:
        return SqlError(refusal.message)
    if refusal.error_code == 50300:
        return NotReadyError(f"{url} says: {refusal.message}")
    return HttpError(f"{url} says: {refusal.message}", HTTPStatus.BAD_GATEWAY)
