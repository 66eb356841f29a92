"""Runs one async test on each form of the client. It waits and cancels through anyio."""

import functools
import inspect
from collections.abc import Iterator
from contextlib import AbstractContextManager
from types import SimpleNamespace

import anyio
import pytest

from kafkalite import client
from kafkalite.client import aio, blocking
from kafkalite.client._producer.deliveries import Deliveries


class _Awaited:
    """A blocking client, or a thing that it returns, with the manners of an async one."""

    def __init__(self, inner):
        vars(self)["_inner"] = inner

    def __getattr__(self, name):
        if not callable(found := getattr(self._inner, name)):
            return found

        def call(*args, **kwargs):
            return _wrap(found(*(getattr(arg, "_inner", arg) for arg in args), **kwargs))

        async def call_async(*args, **kwargs):
            return call(*args, **kwargs)

        return call if name in ("transaction", "read", "read_batches") else call_async

    def __setattr__(self, name, value):
        setattr(self._inner, name, value)

    async def __aenter__(self):
        return _wrap(self._inner.__enter__())

    async def __aexit__(self, *exception):
        return self._inner.__exit__(*exception)

    def __aiter__(self):
        return self

    async def __anext__(self):
        for item in iter(self._inner.__next__, None):
            return item
        raise StopAsyncIteration


def _wrap(result):
    if isinstance(result, list | Deliveries):
        return list(map(_wrap, result))
    is_active = isinstance(result, blocking.Delivery | AbstractContextManager | Iterator)
    return _Awaited(result) if is_active else result


def _awaited(kind):
    return lambda *args, **kwargs: _Awaited(kind(*args, **kwargs))


_BLOCKING = SimpleNamespace(
    **{name: _awaited(getattr(blocking, name)) for name in ("Admin", "Consumer", "Producer")}
)
# Each form's classes, anyio's backend, and the backend's options.
_FORMS = {
    "trio": (client, "trio", {}),
    "blocking": (_BLOCKING, "trio", {}),
    "asyncio": (aio, "asyncio", {}),
    "uvloop": (aio, "asyncio", {"use_uvloop": True}),
}


def on_forms(*names):
    """The test's `form` has `Producer`, `Consumer` and `Admin`."""

    def decorate(test):
        def run(form, **fixtures):
            classes, backend, options = _FORMS[form]
            call = functools.partial(test, form=classes, **fixtures)
            anyio.run(call, backend=backend, backend_options=options)

        run.__name__, run.__signature__ = test.__name__, inspect.signature(test)
        return pytest.mark.parametrize("form", names)(run)

    return decorate


every_form = on_forms("trio", "blocking", "asyncio")
async_forms = on_forms("trio", "asyncio", "uvloop")
