"""How an HTTP server refuses."""

from http import HTTPStatus


class HttpError(Exception):
    """The message is one line, with the cause and the remedy."""

    def __init__(self, message: str, status: HTTPStatus = HTTPStatus.BAD_REQUEST) -> None:
        super().__init__(message)
        self.status = status
