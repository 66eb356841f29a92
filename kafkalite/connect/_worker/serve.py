"""Starts a worker: its REST API first, then its state, then the work."""

from collections.abc import Callable, Mapping
from functools import partial

import trio

from kafkalite.client import Admin
from kafkalite.connect._errors import ConnectError
from kafkalite.connect._remote.files import ConnectorFile
from kafkalite.connect._worker.distributed import Distributed
from kafkalite.connect._worker.jobs import Host
from kafkalite.connect._worker.mode import Mode, Standalone
from kafkalite.connect._worker.rest.api import Api, refuse
from kafkalite.connect._worker.secrets import Redactor
from kafkalite.connect._worker.settings import DistributedSettings, Setup
from kafkalite.connect._worker.worker import Worker
from kafkalite.web.api_server import ApiServer
from kafkalite.web.errors import HttpError


async def serve(
    setup: Setup,
    redactor: Redactor,
    connectors: Mapping[str, ConnectorFile],
    on_ready: Callable[[list[str]], None],
) -> None:
    """Until cancelled. `connectors` are those of the command line, by the names of their files."""
    settings = setup.settings
    with ApiServer("worker", setup.http) as server, redactor.watching_the_log():
        host_name, _, port = server.advertised_url.partition("://")[2].rpartition(":")
        worker_id = f"{host_name}:{settings.rest_advertised_port or port}"
        admin = Admin(setup.bootstrap, security=setup.security, client_id="connect")
        mode: Mode = (
            Distributed(admin, setup, settings, worker_id)
            if isinstance(settings, DistributedSettings)
            else Standalone(admin)
        )
        trusted = [connector.config for connector in connectors.values()]
        worker = Worker(Host(worker_id, setup, mode, redactor, trusted))
        api = Api(worker)
        serve_api = partial(server.serve, obstacles=api.obstacles, metrics=worker.metrics)
        async with trio.open_nursery() as outer:
            outer.start_soon(partial(serve_api, api.routes(), error_reply=refuse))
            async with admin, trio.open_nursery() as nursery:
                # The worker keeps its place in the group until its tasks have stopped.
                in_group = trio.CancelScope()
                await nursery.start(_run_within, in_group, mode)
                in_group.shield = True
                try:
                    await _work(worker, api, connectors, partial(on_ready, server.urls))
                finally:
                    in_group.cancel()


async def _run_within(
    scope: trio.CancelScope, mode: Mode, task_status: trio.TaskStatus[None]
) -> None:
    with scope:
        await mode.run(task_status)


async def _work(
    worker: Worker, api: Api, connectors: Mapping[str, ConnectorFile], on_ready: Callable[[], None]
) -> None:
    runtime = worker.host.setup.runtime
    await trio.to_thread.run_sync(runtime.open)
    try:
        for file, (config, state) in connectors.items():  # None runs unless all are good.
            try:
                await api.connectors.create(config["name"], config, state)
            except HttpError as error:
                raise ConnectError(f"{file}: {error}") from None
        async with trio.open_nursery() as nursery:
            nursery.start_soon(worker.run)
            api.is_started = True
            on_ready()
    finally:
        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(runtime.close)
