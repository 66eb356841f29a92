"""What every client of the asyncio form has: opening, closing, and calls through its portal."""

import contextlib
from collections.abc import Awaitable, Callable
from typing import Any, Self, TypeVar

from kafkalite.client._forms.aio_portal import AioPortal
from kafkalite.client._forms.base import Form, Method, as_work

T = TypeVar("T")


class Aio(Form):
    _portal_type = AioPortal
    _portal: AioPortal

    async def open(self) -> Self:
        """Connect, for a client that outlives any one `async with` block."""
        await self._portal.aopen()
        return self

    async def close(self) -> None:
        """Any task may call this. Closing again does nothing."""
        await self._close(None)

    async def __aenter__(self) -> Self:
        return await self.open()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        await self._close(error)

    async def _close(self, error: BaseException | None) -> None:
        await self._portal.aclose(error)

    @staticmethod
    def _forward(method: Method) -> Method:
        async def call(self: Aio, /, *args: Any, **kwargs: Any) -> Any:
            return await self._portal.acall(lambda: method(self._client, *args, **kwargs))

        return call

    async def _run(self, work: Callable[[], Awaitable[T]]) -> T:
        return await self._portal.acall(work)

    async def _clean_up(self, action: Callable[[], None]) -> None:
        # If the client has closed there is no need, and the reason for that must come out.
        with contextlib.suppress(RuntimeError):
            await self._portal.acall(as_work(action), is_shielded=True)
