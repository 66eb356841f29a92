"""A registry for tests: the server's own rules, with no server and no topic."""

import threading
from collections.abc import Mapping
from typing import Any

from kafkalite.registry._client import Registry
from kafkalite.registry._server.api import ROUTES
from kafkalite.registry._server.request import Defaults, Request
from kafkalite.registry._server.state import State


class MemoryRegistry(Registry):
    def __init__(self) -> None:
        super().__init__()
        self._state = State()
        self._lock = threading.Lock()

    def _send(
        self,
        method: str,
        route: str,
        path: Mapping[str, str],
        query: Mapping[str, str],
        body: bytes,
    ) -> Any:
        with self._lock:
            request = Request(self._state, Defaults(), path, query, body)
            reply = ROUTES[method, route](request)
            for key, value in request.changes:
                self._state.apply(key, value)
            return reply
