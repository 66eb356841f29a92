"""Passes a request on to the server that can answer it: a leader, or the owner of a key."""

import contextlib
from collections.abc import AsyncIterator
from http import HTTPStatus
from typing import TYPE_CHECKING, Self

from starlette.requests import Request
from starlette.responses import Response

from kafkalite.web.errors import HttpError
from kafkalite.web.settings import HttpSettings

if TYPE_CHECKING:
    import httpx2

_FORWARDED = "x-kafkalite-forwarded"
_PASSED_ON = ("authorization", "content-type", "accept")


class PeerUnreachable(HttpError):
    """The other server gave no answer. It may still have acted on the request."""


def was_forwarded(request: Request) -> bool:
    """Such a request must not be passed on again, or two servers that disagree would loop."""
    return _FORWARDED in request.headers


class Peers:
    """Keeps its connections. The caller's login goes with a request, so servers share users."""

    def __init__(self, settings: HttpSettings) -> None:
        self._tls = settings.peer_tls
        self._client: httpx2.AsyncClient | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._client:
            await self._client.aclose()

    async def forward(self, request: Request, url: str, timeout: float = 10) -> Response:
        """The whole reply of the server at `url`, which is its `advertised_url`."""
        path, query = request.scope["raw_path"], request.scope["query_string"]
        target = path + b"?" + query if query else path
        async with self.stream(request, url, target, await request.body(), timeout) as reply:
            content = await reply.aread()
        return Response(content, reply.status_code, None, reply.headers.get("content-type"))

    @contextlib.asynccontextmanager
    async def stream(
        self, request: Request, url: str, target: bytes, body: bytes, timeout: float = 10
    ) -> AsyncIterator["httpx2.Response"]:
        """Asks something else on a request's behalf. `timeout` is for each part of the reply."""
        import httpx2  # Only now: it takes megabytes, and a server that is alone never needs it.

        if request.scope["scheme"] == "https" and url.startswith("http:"):
            message = f"{url} has no TLS, so a request that came with TLS is not passed on."
            raise PeerUnreachable(message, HTTPStatus.BAD_GATEWAY)
        if not self._client:
            verify = self._tls.context() if self._tls else True
            self._client = httpx2.AsyncClient(verify=verify, trust_env=False)  # no proxy
        headers = [
            (name, text) for name, text in request.headers.raw if name.decode() in _PASSED_ON
        ]
        try:
            async with self._client.stream(
                request.method,
                httpx2.URL(url).copy_with(raw_path=target),
                headers=[*headers, (_FORWARDED.encode(), b"1")],
                content=body,
                timeout=timeout,
            ) as reply:
                yield reply
        except httpx2.TransportError as error:
            message = f"{url} does not answer: {str(error) or type(error).__name__}"
            raise PeerUnreachable(message, HTTPStatus.SERVICE_UNAVAILABLE) from None
