"""How an HTTP server refuses."""

from collections.abc import Callable, Mapping
from http import HTTPStatus

from starlette.responses import JSONResponse, Response


class HttpError(Exception):
    """The message is one line, with the cause and the remedy."""

    def __init__(
        self,
        message: str,
        status: HTTPStatus = HTTPStatus.BAD_REQUEST,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers or {}


ErrorReply = Callable[[HttpError], Response]  # Each API has a form of its own for errors.


def plain_error(error: HttpError) -> Response:
    return JSONResponse({"error": str(error)}, error.status)
