"""Passes a request on to the server that can answer it: a leader, or the owner of a key."""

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
        import httpx2  # Only now: it takes megabytes, and a server that is alone never needs it.

        if request.scope["scheme"] == "https" and url.startswith("http:"):
            message = f"{url} has no TLS, so a request that came with TLS is not passed on."
            raise PeerUnreachable(message, HTTPStatus.BAD_GATEWAY)
        if not self._client:
            verify = self._tls.context() if self._tls else True
            self._client = httpx2.AsyncClient(verify=verify, trust_env=False)  # no proxy
        path, query = request.scope["raw_path"], request.scope["query_string"]
        headers = [
            (name, text) for name, text in request.headers.raw if name.decode() in _PASSED_ON
        ]
        try:
            reply = await self._client.request(
                request.method,
                httpx2.URL(url).copy_with(raw_path=path + b"?" + query if query else path),
                headers=[*headers, (_FORWARDED.encode(), b"1")],
                content=await request.body(),
                timeout=timeout,
            )
        except httpx2.TransportError as error:
            message = f"{url} does not answer: {str(error) or type(error).__name__}"
            raise PeerUnreachable(message, HTTPStatus.SERVICE_UNAVAILABLE) from None
        return Response(reply.content, reply.status_code, None, reply.headers.get("content-type"))
