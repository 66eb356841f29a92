"""`Worker`: one member of an application's group, from its start to its stop."""

import contextlib
import os
from collections.abc import Iterable
from functools import partial
from typing import Literal

import trio
from msgspec.structs import replace

from kafkalite.client import Admin, Assignor, Consumer, KafkaError, Security
from kafkalite.streams._app import App
from kafkalite.streams._errors import Misplaced
from kafkalite.streams._runtime.assignor import TaskId
from kafkalite.streams._runtime.context import Context
from kafkalite.streams._runtime.deployment import Deployment, deploy, reroute
from kafkalite.streams._runtime.directory import Slot, application_directory, claim_slot
from kafkalite.streams._runtime.errors import NotReadyError, StartOver, StreamsError
from kafkalite.streams._runtime.group import PROTOCOL, share_tasks
from kafkalite.streams._runtime.info import SUFFIX
from kafkalite.streams._runtime.options import MIB, Host, Options
from kafkalite.streams._runtime.reporter import Reporter
from kafkalite.streams._runtime.retries import logger, persist, plain_errors
from kafkalite.streams._runtime.session import Session
from kafkalite.streams._runtime.status import Owner, WorkerState, WorkerStatus
from kafkalite.streams._runtime.stores import Stores
from kafkalite.streams._runtime.topics import is_missing
from kafkalite.streams._state.readers import Reader
from kafkalite.streams._topology import Topology
from kafkalite.system.descriptors import raise_descriptor_limit

_FETCH_SIZE = MIB
_RESTART_PAUSE = 0.2


class Worker:
    """Runs a share of an application's tasks, on trio. To share them out, start more workers."""

    def __init__(
        self,
        app: App,
        bootstrap: str | Iterable[str] | Admin,
        *,
        state_dir: str | os.PathLike[str] | None = None,
        standbys: int = 0,
        exactly_once: bool = True,
        commit_interval: float = 0.1,
        session_timeout: float = 10.0,
        transaction_timeout: float = 10.0,
        replication_factor: int | None = None,
        offset_reset: Literal["earliest", "latest"] = "earliest",
        cache_size: int = 32 * MIB,
        write_buffer: int = 32 * MIB,
        endpoint: str | None = None,
        security: Security | None = None,
        _host: Host | None = None,
    ) -> None:
        if not isinstance(app, App):
            raise TypeError(f"a Worker runs an App, not {app!r}")
        self.app = app
        self._options = Options(
            state_dir=state_dir,
            standbys=standbys,
            exactly_once=exactly_once,
            commit_interval=commit_interval,
            session_timeout=session_timeout,
            transaction_timeout=transaction_timeout,
            replication_factor=replication_factor,
            offset_reset=offset_reset,
            cache_size=cache_size,
            write_buffer=write_buffer,
            endpoint=endpoint,
        )
        self._admin = Admin(bootstrap, security=security)
        self._host = _host or Host()
        self._status = WorkerStatus(endpoint=endpoint)
        self._reporter = Reporter(self._admin, app.id, self.status)
        self._topology: Topology | None = None
        self._session: Session | None = None
        self._has_run = self._is_stopping = False
        self._starting, self._between_sessions = trio.CancelScope(), trio.CancelScope()

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """Work until `stop` is called. It counts as started once its topics are ready.

        From then on it waits out any trouble that can pass. To cancel it is as safe as a crash.
        """
        if self._has_run:
            raise RuntimeError("a Worker runs only once; make another")
        self._has_run, has_started = True, False
        raise_descriptor_limit()
        directory = application_directory(self._options.state_dir, self.app.id)
        try:
            with plain_errors(), claim_slot(directory, self._host.random) as slot:
                self._status.id = slot.worker_id
                with self._starting:
                    async with self._admin:
                        deployment = await self._prepare(slot)
                        task_status.started()
                        has_started = True
                        await self._run_and_report(slot, deployment)
                if not has_started:
                    task_status.started()
                self._note_end(None)
        except BaseException as error:
            self._note_end(error)
            raise

    def stop(self) -> None:
        """Have `run` commit, leave the group, save the state, and return."""
        if self._is_stopping:
            return
        self._is_stopping = True
        if self._session:
            self._session.end()
        else:
            (self._between_sessions if self._topology else self._starting).cancel()

    def pause(self) -> None:
        """Process nothing until `resume`. It keeps its tasks, and still answers queries."""
        self._status.paused = True

    def resume(self) -> None:
        self._status.paused = False

    def status(self) -> WorkerStatus:
        status = replace(self._status, updated=self._host.now_ms())
        if session := self._session:
            status.tasks = [table.status() for table in session.global_tables]
            status.tasks += [each.status() for _, each in sorted(session.member.replicas.items())]
            status.state = _state_of(session)
        return status

    @property
    def topology(self) -> Topology:
        if not self._topology:
            raise NotReadyError(f"{self.app.id!r} is starting.")
        return self._topology

    def owners(self, store: str) -> list[Owner]:
        """For each partition of a store, the worker that runs it."""
        spec, endpoint = self.topology.stores[store], self._options.endpoint
        if spec.changelog is None:
            return [Owner(0, endpoint, True, [])]
        peers = self._session.member.peers if self._session else {}
        actives = {task: peer_id for peer_id, peer in peers.items() for task in peer.active}
        owners = []
        for number in range(spec.partitions):
            if not (owner := actives.get(task := TaskId(spec.subtopology, number))):
                raise NotReadyError(f"No worker is known to run partition {number} of {store!r}.")
            standbys = [p.endpoint for p in peers.values() if p.endpoint and task in p.standby]
            owners.append(Owner(number, peers[owner].endpoint, owner == self._status.id, standbys))
        return owners

    def store(self, store: str, partition: int = 0, *, stale: bool = False) -> Reader:
        """The committed rows of a partition that it runs, or with `stale` has a copy of."""
        spec, session = self.topology.stores[store], self._session
        for table in session.global_tables if session else ():
            if table.spec.name == store and (table.is_ready or stale):
                return spec.reader(table.store.committed())
        replica = (
            session.member.replicas.get(TaskId(spec.subtopology, partition)) if session else None
        )
        if not (replica and (replica.running or stale)):
            doing = "is restoring" if replica and replica.is_active else "does not run"
            raise NotReadyError(f"This worker {doing} partition {partition} of {store!r}.")
        return spec.reader(replica.changelogs[store].store.committed())

    async def _prepare(self, slot: Slot) -> Deployment:
        deployment = await deploy(self._admin, self.app, self._options, is_first=True)
        if slot.former_member_id:  # Its lock is ours, so it is dead.
            await self._admin.remove_group_member(self.app.id, slot.former_member_id)
        self._topology = deployment.topology
        return deployment

    def _note_end(self, error: BaseException | None) -> None:
        is_failure = isinstance(error, Exception)
        self._status.state = "failed" if is_failure else "stopped"
        self._status.error = (str(error) or repr(error)) if is_failure else None

    async def _run_and_report(self, slot: Slot, deployment: Deployment) -> None:
        self._status.peers = deployment.peers
        try:
            with plain_errors():
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._reporter.run)
                    await self._run_sessions(slot, deployment)
                    nursery.cancel_scope.cancel()
            self._note_end(None)
        except Exception as error:
            self._note_end(error)
            raise
        finally:
            if self._status.state in ("stopped", "failed"):
                await self._reporter.report_last()

    async def _run_sessions(self, slot: Slot, deployment: Deployment) -> None:
        admin, app = self._admin, self.app
        with self._between_sessions:
            while not self._is_stopping:
                try:
                    await self._run_session(slot, deployment)
                except Misplaced as misplaced:
                    logger.warning("%s", misplaced)
                    await persist(partial(reroute, admin, deployment.topology, misplaced.topic))
                except (StartOver, KafkaError) as error:
                    if isinstance(error, KafkaError) and not (error.retriable or is_missing(error)):
                        raise
                    logger.warning("%s Starting over.", error)
                if not self._is_stopping:
                    await trio.sleep(_RESTART_PAUSE)
                    deployment = await persist(
                        partial(deploy, admin, app, self._options, is_first=False)
                    )

    async def _run_session(self, slot: Slot, deployment: Deployment) -> None:
        self._topology, self._reporter.topic_ids = deployment.topology, deployment.topic_ids
        with contextlib.closing(Stores(slot, self._options.write_buffer)) as stores:
            try:
                with plain_errors():
                    await self._take_part(slot, stores, deployment)
            except Exception:
                with contextlib.suppress(StreamsError):
                    await stores.save_all()
                raise
            await stores.save_all()

    async def _take_part(self, slot: Slot, stores: Stores, deployment: Deployment) -> None:
        admin, options = self._admin, self._options
        assignor = Assignor(
            PROTOCOL,
            share_tasks,
            cooperative=True,
            user_data=lambda: session.member.report(),
            on_share=lambda share: session.member.on_share(share),
        )
        consumer = Consumer(
            admin,
            group=self.app.id,
            assignors=assignor,
            auto_commit=False,
            offset_reset="earliest",
            session_timeout=options.session_timeout,
            fetch_size=_FETCH_SIZE,
        )
        incarnation = deployment.topic_ids[self.app.id + SUFFIX]
        restorer = Consumer(admin, fetch_size=_FETCH_SIZE)
        async with restorer, consumer, trio.open_nursery() as nursery:
            context = Context(
                self.app.id, incarnation, deployment.topology, options, self._host, self._status,
                self._reporter.consumed, slot, stores, admin, consumer, restorer, nursery,
            )  # fmt: skip
            session = self._session = Session(context, deployment.revision)
            try:
                await session.run()
            finally:
                self._session = None
                session.close()
            nursery.cancel_scope.cancel()


def _state_of(session: Session) -> WorkerState:
    member = session.member
    if not all(table.is_ready for table in session.global_tables):
        return "restoring"
    active = {task: replica for task, replica in member.replicas.items() if replica.is_active}
    if member.is_joining or active.keys() != set(member.duties.active):
        return "rebalancing"
    return "running" if all(replica.running for replica in active.values()) else "restoring"
