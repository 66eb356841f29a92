"""Keeps a Streams worker running for each of the catalogue's queries, and clears up after it.

Every server runs a worker for every query. Their consumer group shares out the tasks.
"""

import contextlib
import logging
import shutil
from collections.abc import Callable, Iterable

import trio

from kafkalite.client import Admin, KafkaError, TopicPartition
from kafkalite.sql._engine import Engine
from kafkalite.sql._planning.plans import PersistentQuery
from kafkalite.sql._processing_log import ProcessingLog
from kafkalite.sql._server.commands import Commands
from kafkalite.sql._server.settings import Settings
from kafkalite.streams import StreamsError, Worker, list_applications, reset
from kafkalite.streams._runtime.directory import application_directory
from kafkalite.streams._runtime.retries import ignoring, plain_errors

logger = logging.getLogger("kafkalite.sql")

_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 60.0  # before a query that failed is started again
_WARM_UP = 10.0  # the longest that pull queries wait for a query that has just started
_SETTLE_TIMEOUT = 15.0
_POLL = 0.05


class Running:
    """One query on this server. `query` is the latest version, and None once it has ended."""

    def __init__(self, query: PersistentQuery, application: str) -> None:
        self.query: PersistentQuery | None = query
        self.application = application
        self.worker: Worker | None = None  # of that version
        self.error: str | None = None
        self.has_started = False  # or has failed to
        self.is_warm = trio.Event()
        self.between_runs = trio.CancelScope()

    @property
    def state(self) -> str:
        if self.error:
            return "ERROR"
        return "PAUSED" if self.query and self.query.paused else "RUNNING"

    def change(self, query: PersistentQuery | None) -> None:
        old, self.query = self.query, query
        if not (old and query and old.planned is query.planned):
            if self.worker:
                self.worker.stop()
            self.worker, self.has_started = None, False
            self.between_runs.cancel()
        elif self.worker:
            (self.worker.pause if query.paused else self.worker.resume)()


class PersistentQueries:
    def __init__(
        self, settings: Settings, engine: Engine, commands: Commands, log: ProcessingLog, url: str
    ) -> None:
        self._settings, self._engine, self._commands, self._log = settings, engine, commands, log
        self._url = url
        self._admin = commands.topic.admin
        self._running: dict[str, Running] = {}  # by application, until its worker has stopped
        self._clearing: set[str] = set()
        self._nursery: trio.Nursery | None = None

    def of(self, query_id: str) -> Running | None:
        return self._running.get(self._commands.applications.get(query_id, ""))

    async def start(self, nursery: trio.Nursery) -> None:
        """Call this once the command topic is replayed, so that no ended query starts again."""
        remains, ended = set(await list_applications(self._admin)), self._commands.ended
        ended[:] = [
            application
            for application in ended
            if application in remains
            or application_directory(self._settings.state_dir, application).exists()
        ]
        self._nursery = nursery
        self.follow_catalogue()

    async def stop(self) -> None:
        self._nursery = None
        for running in self._running.values():
            running.change(None)
        await _until(lambda: not self._running)

    def follow_catalogue(self) -> None:
        if not self._nursery:
            return
        applications, ended = self._commands.applications, self._commands.ended
        wanted = {applications[id]: query for id, query in self._engine.catalogue.queries.items()}
        for application, running in self._running.items():
            if running.query is not wanted.get(application):
                running.change(wanted.get(application))
        for application, query in wanted.items():
            if application not in self._running:
                self._running[application] = Running(query, application)
                self._nursery.start_soon(self._keep_running, self._running[application])
        while ended:
            self._clearing.add(application := ended.pop())
            self._nursery.start_soon(self._clear_away, application)

    async def until_started(self, query_ids: Iterable[str]) -> None:
        """Also until the queries that have ended have stopped on this server."""
        chosen = [running for running in map(self.of, query_ids) if running]

        def is_settled() -> bool:
            is_stopping = any(not running.query for running in self._running.values())
            return not is_stopping and all(each.has_started or not each.query for each in chosen)

        with trio.move_on_after(_SETTLE_TIMEOUT):
            await _until(is_settled)

    async def until_cleared(self) -> None:
        """Until the queries that have ended write no more, on any server."""
        with trio.move_on_after(_SETTLE_TIMEOUT):
            await _until(lambda: not self._clearing)

    async def _keep_running(self, running: Running) -> None:
        pause = _FIRST_PAUSE
        while query := running.query:
            began_at = trio.current_time()
            try:
                await self._run(running, query)
            except Exception as error:
                if not running.query or running.query.planned is not query.planned:
                    continue
                is_expected = isinstance(error, StreamsError | KafkaError)
                logger.error("%s has failed: %s", query.id, error, exc_info=not is_expected)
                running.worker, running.error = None, str(error) or repr(error)
                running.has_started = True
                running.is_warm.set()
                if trio.current_time() > began_at + _LONGEST_PAUSE:
                    pause = _FIRST_PAUSE
                with trio.move_on_after(pause) as running.between_runs:
                    await trio.sleep_forever()
                pause = min(2 * pause, _LONGEST_PAUSE)
        running.is_warm.set()
        del self._running[running.application]

    async def _run(self, running: Running, query: PersistentQuery) -> None:
        properties = query.settings
        caching = properties["cache.max.bytes.buffering"] > 0
        worker = running.worker = Worker(
            query.app(running.application, self._engine.schemas, self._log, caching=caching),
            self._admin,
            state_dir=self._settings.state_dir,
            standbys=properties["num.standby.replicas"],
            exactly_once=properties["processing.guarantee"] != "at_least_once",
            commit_interval=properties["commit.interval.ms"] / 1000,
            session_timeout=self._settings.session_timeout,
            endpoint=self._url,
        )
        if query.paused:
            worker.pause()
        with plain_errors():
            async with trio.open_nursery() as nursery:
                await nursery.start(worker.run)
                running.has_started, running.error = running.worker is worker, None
                with trio.move_on_after(_WARM_UP), contextlib.suppress(KafkaError):
                    await self._warm_up(running, query, worker)
                running.is_warm.set()

    async def _warm_up(self, running: Running, query: PersistentQuery, worker: Worker) -> None:
        """Until it has committed what was in its inputs, so that a first pull query sees that."""

        def is_wanted() -> bool:
            is_alive = running.worker is worker and not running.is_warm.is_set()
            return is_alive and bool(running.query and not running.query.paused)

        catalogue = self._engine.catalogue
        writers = [writer for source in query.sources for writer in catalogue.writers(source)]
        others = [other for each in writers if (other := self.of(each.id)) not in (None, running)]
        await _until(lambda: not is_wanted() or all(it.is_warm.is_set() for it in others if it))
        for part in worker.topology.subtopologies:
            inputs = [
                TopicPartition(t, n) for t, count in part.topics.items() for n in range(count)
            ]
            ends = await self._admin.list_offsets(inputs, read_committed=True)
            starts = await self._admin.list_offsets(inputs, at="earliest")
            while is_wanted() and not await _has_read(self._admin, worker.app.id, starts, ends):
                await trio.sleep(_POLL)

    async def _clear_away(self, application: str) -> None:
        """Every server tries. It can be done only once they have all left the query's group."""
        admin, state_dir, pause = self._admin, self._settings.state_dir, _POLL
        await _until(lambda: application not in self._running)
        while True:
            try:
                if application in await list_applications(admin):
                    await reset(admin, application, state_dir=state_dir)
                else:
                    with ignoring("GROUP_ID_NOT_FOUND"):
                        await admin.delete_group(application)
                break
            except (StreamsError, KafkaError) as error:
                if pause > _SETTLE_TIMEOUT:
                    logger.warning("Cannot clear %s away yet: %s", application, error)
            await trio.sleep(pause := min(2 * pause, _LONGEST_PAUSE))
        shutil.rmtree(application_directory(state_dir, application), ignore_errors=True)
        self._clearing.remove(application)


async def _has_read(
    admin: Admin, group: str, starts: dict[TopicPartition, int], ends: dict[TopicPartition, int]
) -> bool:
    offsets = starts | await admin.list_group_offsets(group)
    return all(offsets[partition] >= end for partition, end in ends.items())


async def _until(condition: Callable[[], bool]) -> None:
    while not condition():
        await trio.sleep(_POLL / 5)
