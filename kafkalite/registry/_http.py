"""A client of any registry that has Confluent's REST API."""

import copy
import ssl
import threading
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit

import msgspec

from kafkalite.net.network import is_loopback
from kafkalite.net.urls import path_part, split_login
from kafkalite.registry._client import Registry
from kafkalite.registry._model import CONTENT_TYPE, Code, RegistryError

if TYPE_CHECKING:
    import httpx2

_EXAMPLE = "http://localhost:8081"
_PAUSE = 0.2  # between two rounds of all the servers


class RegistryClient(Registry):
    """`url` is one address, several joined by commas, or a list. Each is tried in turn.

    `login` is a name and a password, which may also be in the address. A call goes on trying for
    `timeout` seconds.
    """

    def __init__(
        self,
        url: str | Sequence[str],
        login: tuple[str, str] | None = None,
        tls: ssl.SSLContext | None = None,
        timeout: float = 30,
    ) -> None:
        super().__init__()
        texts = url.split(",") if isinstance(url, str) else url
        self._servers = [split_login(text.strip(), login, _EXAMPLE) for text in texts or [""]]
        self.url = ",".join(address for address, _ in self._servers)  # with no password
        self.has_login = any(login for _, login in self._servers)
        self._tls = tls
        self._timeout = timeout
        self._current = 0
        self._lock = threading.Lock()
        self._http: httpx2.Client | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def uncached(self) -> Self:
        """A client on the same connections that remembers no schema yet."""
        self._connections()
        other = copy.copy(self)
        Registry.__init__(other)
        return other

    def close(self) -> None:
        """Close its connections. A later call opens others."""
        with self._lock:
            if self._http:
                self._http.close()
            self._http = None

    def _send(
        self,
        method: str,
        route: str,
        path: Mapping[str, str],
        query: Mapping[str, str],
        body: bytes,
    ) -> Any:
        if "" in path.values():
            raise RegistryError("A subject cannot be empty.", Code.INVALID_SUBJECT)
        target = route.format_map({name: path_part(text) for name, text in path.items()})
        deadline = time.monotonic() + self._timeout
        failure: RegistryError | None = None
        while True:
            for _ in self._servers:
                index = self._current
                try:
                    return self._ask(index, method, target, query, body, deadline)
                except RegistryError as error:
                    if not error.retriable:
                        raise
                    # The last try may only run out of time, which says less than a refusal did.
                    if not failure or error.code or not failure.code:
                        failure = error
                    self._current = (index + 1) % len(self._servers)
            if failure and time.monotonic() + _PAUSE >= deadline:
                raise failure
            time.sleep(_PAUSE)

    def _ask(
        self,
        index: int,
        method: str,
        target: str,
        query: Mapping[str, str],
        body: bytes,
        deadline: float,
    ) -> Any:
        import httpx2  # Only now, since commands that may never need it should start quickly.

        address, login = self._servers[index]
        # A server that hangs must leave time for the others.
        seconds = max(min(deadline - time.monotonic(), self._timeout / len(self._servers)), _PAUSE)
        try:
            reply = self._connections().request(
                method, address + target, params=query, content=body, auth=login, timeout=seconds
            )
        except httpx2.RequestError as cause:
            reason = str(cause) or type(cause).__name__
            message = f"The schema registry at {address} does not answer: {reason}."
            error = RegistryError(message, Code.UNREACHABLE)
            # Sent again, "delete the latest version" would delete two.
            error.retriable = method != "DELETE" or isinstance(cause, httpx2.ConnectError)
            error.retriable &= "CERTIFICATE" not in reason
            raise error from None
        try:
            value = msgspec.json.decode(reply.content)
            if reply.is_success:
                return value
            error = RegistryError(str(value["message"]), int(value["error_code"]))
        except (ValueError, KeyError, TypeError):
            message = (
                f"{address} answered with HTTP {reply.status_code}, and not as a registry does."
            )
            error = RegistryError(message, reply.status_code)
        error.retriable &= method != "DELETE"
        raise error

    def _connections(self) -> "httpx2.Client":
        import httpx2

        with self._lock:
            if not self._http:
                urls = [urlsplit(address) for address, _ in self._servers]
                has_tls = any(url.scheme == "https" for url in urls)
                self._http = httpx2.Client(
                    headers={"content-type": CONTENT_TYPE, "accept": CONTENT_TYPE},
                    # Loading the system's certificates is slow. An empty context trusts nobody.
                    verify=self._tls or has_tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
                    trust_env=not all(is_loopback(url.hostname or "") for url in urls),  # a proxy
                )
            return self._http
