"""Who may look, and who may change things.

Any web page that the user opens can send requests to a local port, and through a DNS name of its
own it could read the answers too. So loopback alone protects nothing.
"""

import hmac
from collections.abc import Iterable
from http import HTTPStatus
from typing import Literal
from urllib.parse import urlsplit

from starlette.requests import Request

from kafkalite.web.errors import HttpError

_LOOPBACK = frozenset({"127.0.0.1", "::1", "localhost"})

Rights = Literal["write", "locked", "read-only"]


class AccessControl:
    """Changes need the `token`, if there is one. With `is_private`, so does looking.

    Without a token, only a server on loopback allows changes.
    """

    # A server's subclass adds the remedies, which name its own flags.
    UNKNOWN_HOST = "The server does not answer to this host name."
    TOKEN_TO_LOOK = "This request needs the server's token."
    TOKEN_TO_CHANGE = "Changes need the server's token."
    READ_ONLY = "On this address the server is read-only."
    # A browser asks permission before it sends this type across sites, and never gets it.
    BODY_TYPE: str | None = "application/json"

    def __init__(
        self,
        host: str,
        token: str | None = None,
        names: Iterable[str] = (),
        *,
        is_private: bool = False,
    ) -> None:
        self.is_local = host in _LOOPBACK
        self._is_private = is_private
        self._token = token
        self._names = {name.lower().strip("[]") for name in (*_LOOPBACK, host, *names)}

    def check_host(self, request: Request) -> None:
        """The port may be any, since tunnels and containers change it."""
        try:
            name = urlsplit(f"//{request.headers.get('host', '')}").hostname
        except ValueError:
            name = None
        local_address, _ = request.scope["server"]
        if name not in self._names and name != local_address:
            raise HttpError(self.UNKNOWN_HOST, HTTPStatus.FORBIDDEN)

    def check_origin(self, request: Request) -> None:
        headers = request.headers
        ours = [f"{scheme}://{headers['host']}" for scheme in ("http", "https")]
        is_foreign = headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
        if is_foreign or headers.get("origin", ours[0]) not in ours:
            raise HttpError("Requests from other sites are refused.", HTTPStatus.FORBIDDEN)
        content_type = headers.get("content-type", "").partition(";")[0].strip()
        if request.method == "POST" and self.BODY_TYPE not in (None, content_type):
            message = f"The body must be {self.BODY_TYPE}."
            raise HttpError(message, HTTPStatus.UNSUPPORTED_MEDIA_TYPE)

    def rights(self, request: Request) -> Rights:
        if not self._token:
            return "write" if self.is_local else "read-only"
        given = request.headers.get("authorization", "").encode()
        return "write" if hmac.compare_digest(given, f"Bearer {self._token}".encode()) else "locked"

    def check_viewer(self, request: Request) -> None:
        if self._is_private and not (self._token and self.rights(request) == "write"):
            raise HttpError(self.TOKEN_TO_LOOK, HTTPStatus.UNAUTHORIZED)

    def check_change(self, request: Request) -> None:
        match self.rights(request):
            case "locked":
                raise HttpError(self.TOKEN_TO_CHANGE, HTTPStatus.UNAUTHORIZED)
            case "read-only":
                raise HttpError(self.READ_ONLY, HTTPStatus.FORBIDDEN)
