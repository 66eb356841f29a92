"""One run of a broker, on a trio loop of its own: stopping that loop freezes all of the broker."""

import contextlib
import logging
import os
import threading
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import trio

from kafkalite.broker.config import BrokerConfig, read_config
from kafkalite.broker.host import Host
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.process.main import EXPECTED_ERRORS, explain, real_host
from kafkalite.local.broker_process import PAUSE_CHECK_INTERVAL_S
from kafkalite.local.embedded.logs import thread_log
from kafkalite.local.errors import ClusterError
from kafkalite.local.server import Server, State, broker_files
from kafkalite.store.threaded import ThreadedClient, ThreadedZooKeeper
from kafkalite.system.processes import Process

logger = logging.getLogger(__name__)

# `run_broker`, or something that wraps it.
RunBroker = Callable[[BrokerConfig, Host, trio.Event], Awaitable[None]]


class BrokerThread(Server, trio.abc.Instrument):
    def __init__(self, cluster_directory: Path, broker_id: int) -> None:
        super().__init__(broker_files(cluster_directory, broker_id))
        self.session_hold_s = 0.0  # how long after a kill the store still takes it for alive
        self._id = broker_id
        self._scope = trio.CancelScope()
        self._stop_requested = trio.Event()
        self._loop: trio.lowlevel.TrioToken | None = None
        self._has_loop = threading.Event()
        self._start_is_over = threading.Event()
        self._failure: str | None = "it was stopped while starting"
        self._state_changed = threading.Condition()
        self._should_pause = self._is_frozen = self._should_die = self._is_alive = False

    def start(self, run: RunBroker, store: ThreadedZooKeeper) -> None:
        config = read_config(str(self.config))
        self._client = ThreadedClient(
            store,
            config.settings[config_keys.SESSION_TIMEOUT_MS] / 1000,
            config.settings[config_keys.CONNECTION_TIMEOUT_MS] / 1000,
        )
        self._is_alive = True
        self._thread = threading.Thread(
            target=self._main, args=(run, config), name=f"kafkalite-{self._id}", daemon=True
        )
        self._thread.start()
        self._has_loop.wait()

    @property
    def state(self) -> State:
        return "stopped" if not self._is_alive else "paused" if self._should_pause else "running"

    @property
    def process(self) -> Process | None:
        return Process.of(os.getpid()) if self._is_alive else None

    def wait_started(self, timeout_s: float) -> None:
        """A broker that is paused meanwhile is waited for no longer."""
        deadline = time.monotonic() + timeout_s
        while not self._start_is_over.wait(min(PAUSE_CHECK_INTERVAL_S, timeout_s)):
            if self.state == "paused":
                return
            if time.monotonic() >= deadline:
                raise ClusterError(f"Broker {self._id} was not ready after {timeout_s:g} s.")
        if self._failure:
            raise ClusterError(f"Broker {self._id} did not start: {self._failure}")

    def kill(self) -> None:
        """Nothing is handed over or synced."""
        self._client.crash(self.session_hold_s)
        with self._state_changed:
            self._should_die = True
            self._state_changed.notify_all()
        self._soon(self._scope.cancel)
        self._thread.join()

    def request_stop(self) -> None:
        self.resume()
        self._soon(self._stop_requested.set if self._start_is_over.is_set() else self._scope.cancel)

    def stop(self) -> bool:
        self.request_stop()
        self._thread.join(timeout=60)
        ended_itself = not self._is_alive
        self.kill()
        return ended_itself

    def pause(self) -> None:
        with self._state_changed:
            self._should_pause = True
            self._soon(lambda: None)
            self._state_changed.wait_for(lambda: self._is_frozen or self.state != "paused")
        self._client.cut("paused")

    def resume(self) -> None:
        self._client.heal("paused")
        with self._state_changed:
            self._should_pause = False
            self._state_changed.notify_all()

    def before_io_wait(self, timeout: float) -> None:
        # With a timeout, no task is runnable. So if a kill ends the pause, none takes another step.
        if self._should_pause and timeout > 0:
            with self._state_changed:
                self._is_frozen = True
                self._state_changed.notify_all()
                self._state_changed.wait_for(lambda: self._should_die or not self._should_pause)
                self._is_frozen = False
            if self._should_die:
                self._scope.cancel()

    def _soon(self, action: Callable[[], None]) -> None:
        if self._loop:
            with contextlib.suppress(trio.RunFinishedError):
                self._loop.run_sync_soon(action)

    def _main(self, run: RunBroker, config: BrokerConfig) -> None:
        try:
            with thread_log(self.log):
                try:
                    trio.run(self._serve, run, config, instruments=[self])
                except* EXPECTED_ERRORS as group:
                    self._failure = explain(group)
                    logger.error("%s", self._failure)
                except* Exception as group:
                    self._failure = f"{explain(group)}. See {self.log}"
                    logger.exception("The broker has failed: %s", explain(group))
        except EXPECTED_ERRORS as error:  # It has no log to say this in.
            self._failure = explain(error)
        finally:
            with self._state_changed:
                self._is_alive = False
                self._state_changed.notify_all()
            self._has_loop.set()
            self._start_is_over.set()

    async def _serve(self, run: RunBroker, config: BrokerConfig) -> None:
        self._loop = trio.lowlevel.current_trio_token()
        self._has_loop.set()
        with self._scope:
            async with trio.open_nursery() as nursery:
                await nursery.start(run, config, real_host(self._client), self._stop_requested)
                self._failure = None
                self._start_is_over.set()
