"""Who may look, and who may change things.

Any web page that the user opens can send requests to this port, and through a DNS name of its own
it could read the answers too. So loopback alone protects nothing.
"""

import hmac
from collections.abc import Iterable
from http import HTTPStatus
from typing import Literal
from urllib.parse import urlsplit

from kafkalite.dashboard.errors import DashboardError
from kafkalite.net.http import Request

LOOPBACK = frozenset({"127.0.0.1", "::1", "localhost"})

Access = Literal["write", "locked", "read-only"]


class Guard:
    """Changes need the `token`, if there is one. With `is_private`, so does looking."""

    def __init__(
        self,
        host: str,
        token: str | None = None,
        names: Iterable[str] = (),
        *,
        is_private: bool = False,
    ) -> None:
        self.is_local = host in LOOPBACK
        self._is_private = is_private
        self._token = token
        self._names = {name.lower().strip("[]") for name in (*LOOPBACK, host, *names)}

    def check_host(self, request: Request) -> None:
        """The port may be any, since tunnels and containers change it."""
        try:
            name = urlsplit(f"//{request.headers.get('host', '')}").hostname
        except ValueError:
            name = None
        if name not in self._names and name != request.local_address:
            raise DashboardError(
                "The dashboard does not answer to this host name. Give it to kl-ui --allow-host.",
                HTTPStatus.FORBIDDEN,
            )

    def check_site(self, request: Request) -> None:
        headers = request.headers
        ours = [f"{scheme}://{headers['host']}" for scheme in ("http", "https")]
        is_foreign = headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
        if is_foreign or headers.get("origin", ours[0]) not in ours:
            raise DashboardError("Requests from other sites are refused.", HTTPStatus.FORBIDDEN)
        # A browser asks permission before it sends this type across sites, and never gets it.
        content_type = headers.get("content-type", "").partition(";")[0].strip()
        if request.method == "POST" and content_type != "application/json":
            raise DashboardError(
                "The body must be application/json.", HTTPStatus.UNSUPPORTED_MEDIA_TYPE
            )

    def access(self, request: Request) -> Access:
        if not self._token:
            return "write" if self.is_local else "read-only"
        given = request.headers.get("authorization", "").encode()
        return "write" if hmac.compare_digest(given, f"Bearer {self._token}".encode()) else "locked"

    def check_viewer(self, request: Request) -> None:
        if self._is_private and not (self._token and self.access(request) == "write"):
            raise DashboardError(
                "This page needs its token. Open the whole address that kl-ui or "
                "kl-cluster status prints.",
                HTTPStatus.UNAUTHORIZED,
            )

    def check_change(self, request: Request) -> None:
        match self.access(request):
            case "locked":
                raise DashboardError("Changes need the dashboard's token.", HTTPStatus.UNAUTHORIZED)
            case "read-only":
                raise DashboardError(
                    "On this address the dashboard is read-only. Start kl-ui with KL_UI_TOKEN set.",
                    HTTPStatus.FORBIDDEN,
                )
