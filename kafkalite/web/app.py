"""Puts a server's routes behind the access checks, and turns every failure into a JSON reply."""

import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from pathlib import Path
from urllib.parse import unquote

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Match, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from kafkalite.web.access import AccessControl
from kafkalite.web.errors import ErrorReply, HttpError, plain_error
from kafkalite.web.validation import explain

logger = logging.getLogger(__name__)

_CONTENT_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def make_app(
    name: str,
    routes: Sequence[Route],
    files: Mapping[str, Response],
    access: AccessControl,
    error_reply: ErrorReply = plain_error,
) -> ASGIApp:
    """`files` need no token, so that a page can ask for one. `name` is for error messages.

    A route that changes something calls `access.check_change` itself.
    """

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        request, path = Request(scope), scope["path"]
        try:
            access.check_host(request)
            if request.method in ("GET", "HEAD") and path in files:
                return await files[path](scope, receive, send)
            access.check_origin(request)
            access.check_viewer(request)
            return await _find_route(routes, scope).handle(scope, receive, send)
        except HttpError as error:
            refusal = error
        except msgspec.ValidationError as error:
            refusal = HttpError(explain(error))
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            refusal = HttpError(f"Bad request: {error}")
        except Exception:
            logger.exception("Cannot answer %s %r", request.method, path)
            message = f"The {name} failed. Its log says why."
            refusal = HttpError(message, HTTPStatus.INTERNAL_SERVER_ERROR)
        response = error_reply(refusal)
        response.headers.update(refusal.headers)
        return await response(scope, receive, send)

    return app


def _find_route(routes: Sequence[Route], scope: Scope) -> Route:
    """Unlike Starlette's router, this lets a parameter hold a slash, written as %2F."""
    parts = [unquote(part, errors="strict") for part in scope["raw_path"].split(b"/")]
    path = "/".join(part.replace("%", "%25").replace("/", "%2F") for part in parts)
    escaped = {**scope, "path": path}
    for route in routes:
        match, found = route.matches(escaped)
        if match is Match.FULL:
            scope["route"] = route
            scope["path_params"] = {
                name: unquote(value) if isinstance(value, str) else value
                for name, value in found["path_params"].items()
            }
            return route
    raise HttpError(f"There is nothing to {scope['method']} here.", HTTPStatus.NOT_FOUND)


def json_response(value: object, status: int = HTTPStatus.OK) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def read_files(root: Path) -> dict[str, Response]:
    """Read once, so that no request's path ever reaches the file system."""
    files = {
        f"/{path.relative_to(root).as_posix()}": Response(path.read_bytes(), media_type=media_type)
        for path in root.rglob("*")
        if (media_type := _CONTENT_TYPES.get(path.suffix))
    }
    return files | {"/": files["/index.html"]}
