"""Catches a worker at a chosen step of an upload, with a proxy in front of its store."""

import contextlib
import threading
from concurrent.futures import Future

import trio

from tests.support.proxy import open_proxy


class Trap:
    """`settings` lead a connector to the store by way of the proxy."""

    def __init__(self, proxy, token, settings):
        self.settings = settings
        self._proxy, self._token = proxy, token

    def set(self, marker, action, *, delivered):
        """Do `action` when a request has `marker` in it. The worker never gets its reply."""
        sprung = threading.Event()

        def matches(data):
            if marker in data:
                action()
                sprung.set()
            return sprung.is_set()

        self._call(lambda: self._proxy.lose_reply_to(matches, delivered=delivered))
        return sprung

    def cut(self):
        self._call(self._proxy.cut)

    def heal(self):
        self._call(self._proxy.heal)

    def _call(self, function):
        trio.from_thread.run_sync(function, trio_token=self._token)


@contextlib.contextmanager
def trap_before(store):
    settings, started = store.settings(), Future()
    key = "hdfs.url" if "hdfs.url" in settings else "store.url"
    scheme, _, target = settings[key].partition("://")

    async def serve():
        async with open_proxy(target) as proxy:
            with trio.CancelScope() as scope:
                started.set_result((proxy, trio.lowlevel.current_trio_token(), scope))
                await trio.sleep_forever()

    (thread := threading.Thread(target=trio.run, args=[serve], daemon=True)).start()
    proxy, token, scope = started.result(30)
    try:
        yield Trap(proxy, token, settings | {key: f"{scheme}://{proxy.address}"})
    finally:
        token.run_sync_soon(scope.cancel)
        thread.join()
