"""How a trio client's constructor and methods reach the other two forms, with their types."""

import contextlib
import functools
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    ParamSpec,
    Self,
    TypeVar,
    get_origin,
    overload,
)

from kafkalite.client._lifetime import Client
from kafkalite.client._portal import Portal

if TYPE_CHECKING:
    from kafkalite.client._forms.aio_base import Aio

P = ParamSpec("P")
T = TypeVar("T")
F = TypeVar("F", bound="Form")

Method = Callable[..., Any]


class Form(ABC):
    """A trio client behind a portal. It is a `Caller`, like the client itself."""

    _portal_type = Portal

    def __init__(self, client: Client) -> None:
        self._client = client
        self._portal = self._portal_type(client)

    def __init_subclass__(cls) -> None:
        """Real functions take the place of `forwarded`, so that `help` and mocks see them."""
        super().__init_subclass__()
        if getattr(cls._forward, "__isabstractmethod__", False):
            return
        for name in dir(cls):
            if isinstance(entry := getattr(cls, name, None), forwarded):
                setattr(cls, name, functools.wraps(entry.method)(cls._forward(entry.method)))

    @property
    def connected(self) -> bool:
        self._portal.require_this_process()
        return self._client.connected

    @staticmethod
    @abstractmethod
    def _forward(method: Method) -> Method: ...

    @abstractmethod
    async def _run(self, work: Callable[[], Awaitable[T]]) -> T: ...

    @abstractmethod
    async def _clean_up(self, action: Callable[[], None]) -> None: ...


class forwarded(Generic[P, T]):
    """Stands for an async method of the trio form, which is called on the client's thread."""

    def __init__(self, method: Callable[Concatenate[Any, P], Awaitable[T]]) -> None:
        self.method = method

    if TYPE_CHECKING:

        @overload
        def __get__(self, form: "Blocking", owner: type) -> Callable[P, T]: ...
        @overload
        def __get__(self, form: "Aio", owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
        @overload
        def __get__(self, form: None, owner: type) -> Callable[Concatenate[Any, P], Any]: ...
        def __get__(self, form: object, owner: type) -> Method: ...


def from_arguments_of(
    trio_form: Callable[P, T],
) -> Callable[[Callable[[F, T], None]], Callable[Concatenate[F, P], None]]:
    """Has a constructor take the trio form's arguments, and receive the client that they make."""

    def decorate(init: Callable[[F, T], None]) -> Callable[Concatenate[F, P], None]:
        @functools.wraps((get_origin(trio_form) or trio_form).__init__)  # for `help`
        def construct(self: F, /, *args: P.args, **kwargs: P.kwargs) -> None:
            init(self, trio_form(*args, **kwargs))

        return construct

    return decorate


def as_work(action: Callable[[], T]) -> Callable[[], Awaitable[T]]:
    async def work() -> T:
        return action()

    return work


def complete(steps: Coroutine[Any, Any, T]) -> T:
    """Run steps that are written for every form. A blocking form's `await`s never suspend."""
    try:
        steps.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    raise AssertionError("a blocking call was suspended")


class Blocking(Form):
    def open(self) -> Self:
        """Connect, for a client that outlives any one `with` block."""
        self._portal.open()
        return self

    def close(self) -> None:
        """Any thread or signal handler may call this. Closing again does nothing."""
        self._close(None)

    def __enter__(self) -> Self:
        return self.open()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._close(error)

    def _close(self, error: BaseException | None) -> None:
        self._portal.close(error)

    @staticmethod
    def _forward(method: Method) -> Method:
        def call(self: Blocking, /, *args: Any, **kwargs: Any) -> Any:
            return self._portal.call(lambda: method(self._client, *args, **kwargs))

        return call

    async def _run(self, work: Callable[[], Awaitable[T]]) -> T:
        return self._portal.call(work)

    async def _clean_up(self, action: Callable[[], None]) -> None:
        # If the client has closed there is no need, and the reason for that must come out.
        with contextlib.suppress(RuntimeError):
            self._portal.call(as_work(action))
