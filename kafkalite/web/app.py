"""Puts a server's routes behind the access checks, and turns every failure into a JSON reply."""

import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from pathlib import Path

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from kafkalite.web.access import AccessControl
from kafkalite.web.errors import HttpError
from kafkalite.web.validation import explain

logger = logging.getLogger(__name__)

_CONTENT_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def make_app(
    name: str, routes: Sequence[Route], files: Mapping[str, Response], access: AccessControl
) -> ASGIApp:
    """`files` need no token, so that a page can ask for one. `name` is for error messages.

    A route that changes something calls `access.check_change` itself.
    """
    router = Router(routes, redirect_slashes=False)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = app  # With this, the router raises where no route fits.
        request, path = Request(scope), scope["path"]
        try:
            access.check_host(request)
            if request.method in ("GET", "HEAD") and path in files:
                return await files[path](scope, receive, send)
            access.check_origin(request)
            access.check_viewer(request)
            return await router(scope, receive, send)
        except HttpError as error:
            message, status = str(error), error.status
        except HTTPException:
            message, status = f"There is nothing to {request.method} here.", HTTPStatus.NOT_FOUND
        except msgspec.ValidationError as error:
            message, status = explain(error), HTTPStatus.BAD_REQUEST
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            message, status = f"Bad request: {error}", HTTPStatus.BAD_REQUEST
        except Exception:
            logger.exception("Cannot answer %s %r", request.method, path)
            message = f"The {name} failed. Its log says why."
            status = HTTPStatus.INTERNAL_SERVER_ERROR
        return await json_response({"error": message}, status)(scope, receive, send)

    return app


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
