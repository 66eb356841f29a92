"""What the clients of HTTP APIs share. Whatever goes wrong is an `HttpError`."""

import contextlib
import ssl
from collections.abc import AsyncIterator, Iterator
from http import HTTPStatus
from typing import TYPE_CHECKING, ClassVar
from urllib.parse import urlsplit

import msgspec

from kafkalite.net.urls import Login, split_login
from kafkalite.web.errors import HttpError

if TYPE_CHECKING:
    import httpx2

_CONNECT_TIMEOUT = 3.0


class Refusal(HttpError):
    """The server has answered, and will not do what was asked."""


class RemoteServer:
    """The login may also be in the address. A bad address raises a ValueError."""

    NOUN: ClassVar[str]
    USUAL_URL: ClassVar[str]
    BODY_TYPE: ClassVar[str] = "application/json"

    def __init__(
        self, url: str, login: Login | None = None, tls: ssl.SSLContext | None = None
    ) -> None:
        self.url, self._login = split_login(url, login, self.USUAL_URL)
        self.has_login = self._login is not None
        self._tls = tls
        self._http: httpx2.AsyncClient | None = None

    async def aclose(self) -> None:
        if self._http:
            await self._http.aclose()
        self._http = None

    @contextlib.contextmanager
    def understanding(self) -> Iterator[None]:
        """For code that takes an answer apart."""
        try:
            yield
        except (ValueError, LookupError, TypeError, RecursionError):
            message = f"{self.url} does not answer as a {self.NOUN} does."
            raise HttpError(message, HTTPStatus.BAD_GATEWAY) from None

    @contextlib.asynccontextmanager
    async def _request(
        self, method: str, path: str, body: object, accept: str
    ) -> AsyncIterator["httpx2.Response"]:
        import httpx2  # Only now: it takes megabytes, and most dashboards have no such server.

        if not self._http:
            has_tls = urlsplit(self.url).scheme == "https"
            self._http = httpx2.AsyncClient(
                auth=self._login,
                # Loading the system's certificates is slow. An empty context trusts nobody.
                verify=self._tls or has_tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
                timeout=httpx2.Timeout(None, connect=_CONNECT_TIMEOUT),
                trust_env=False,
            )
        headers = {"content-type": self.BODY_TYPE, "accept": accept}
        content = None if body is None else msgspec.json.encode(body)
        reply = None
        try:
            async with self._http.stream(
                method, self.url + path, content=content, headers=headers
            ) as reply:
                if not reply.is_success:
                    raise self._refusal(reply.status_code, await reply.aread())
                yield reply
        except httpx2.RequestError as error:
            problem = "broke off its answer" if reply else f"does not answer: {_reason(error)}"
            message = f"The {self.NOUN} at {self.url} {problem}."
            raise HttpError(message, HTTPStatus.SERVICE_UNAVAILABLE) from None

    def _refusal(self, status: int, content: bytes) -> HttpError:
        if status == HTTPStatus.UNAUTHORIZED:
            lack = "refuses the name or the password" if self._login else "needs a login"
            return HttpError(f"The {self.NOUN} at {self.url} {lack}.", HTTPStatus.BAD_GATEWAY)
        with self.understanding():
            return Refusal(str(msgspec.json.decode(content)["message"]), self._passed_on(status))

    def _passed_on(self, status: int) -> HTTPStatus:
        """The status of a `Refusal`."""
        return HTTPStatus.CONFLICT


def _reason(error: BaseException) -> str:
    """The library's own error is often blank, and a bad certificate is named only by its cause."""
    while not str(error) and (cause := error.__cause__ or error.__context__):
        error = cause
    return (str(error) or type(error).__name__).removesuffix(".")
