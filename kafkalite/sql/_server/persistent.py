"""Keeps a Streams worker running for each of the catalogue's queries, and clears up after it.

Every server runs a worker for every query. Their consumer group shares out the tasks.
"""

import logging
import shutil
from collections.abc import Iterable

import trio

from kafkalite.client import KafkaError
from kafkalite.sql._catalogue.sources import Source
from kafkalite.sql._engine import Engine
from kafkalite.sql._planning.plans import PersistentQuery
from kafkalite.sql._processing_log import ProcessingLog
from kafkalite.sql._server.commands import Commands
from kafkalite.sql._server.freshness import Freshness
from kafkalite.sql._server.running import Running, until
from kafkalite.sql._server.settings import Settings
from kafkalite.streams import StreamsError, Worker, list_applications, reset
from kafkalite.streams._runtime.directory import application_directory
from kafkalite.streams._runtime.retries import ignoring, plain_errors

logger = logging.getLogger("kafkalite.sql")

_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 60.0  # before a query that failed is started again
_SETTLE_TIMEOUT = 15.0


class PersistentQueries:
    def __init__(
        self, settings: Settings, engine: Engine, commands: Commands, log: ProcessingLog, url: str
    ) -> None:
        self._settings, self._engine, self._commands, self._log = settings, engine, commands, log
        self._url = url
        self._admin = commands.topic.admin
        self._running: dict[str, Running] = {}  # by application, until its worker has stopped
        self.freshness = Freshness(self._admin, self._writers)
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
        await until(lambda: not self._running)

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
            await until(is_settled)

    async def until_cleared(self) -> None:
        """Until the queries that have ended write no more, on any server."""
        with trio.move_on_after(_SETTLE_TIMEOUT):
            await until(lambda: not self._clearing)

    def _writers(self, source: Source) -> list[Running]:
        queries = self._engine.catalogue.writers(source)
        return [running for query in queries if (running := self.of(query.id))]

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
                await self.freshness.warm_up(running)

    async def _clear_away(self, application: str) -> None:
        """Every server tries. It can be done only once they have all left the query's group."""
        admin, state_dir, pause = self._admin, self._settings.state_dir, 0.05
        await until(lambda: application not in self._running)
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
