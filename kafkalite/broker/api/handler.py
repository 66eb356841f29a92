"""What an API declares, and the way that each of its requests takes through that."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Generic, Protocol, TypeVar

import trio

from kafkalite.broker.api.authorization import Call, Guard
from kafkalite.broker.api.context import Context, Handle, Interceptor
from kafkalite.broker.api.refusal import Refusal, Selectors
from kafkalite.broker.network.connections import Channel
from kafkalite.net.pipeline import PendingReply, Pipeline, Reply
from kafkalite.protocol.api import Api, Request, RequestHeader, Response

Answer = TypeVar("Answer")
Pending = TypeVar("Pending", bound=PendingReply | None)

_ELEMENT_BYTES = 300  # roughly the memory for one element of a request, and for its answer

# Stands around the guard while any quota is set.
Throttled = Callable[[Pipeline, Handle[Request, Answer], Context, Request], Awaitable[Answer]]


class _Handler(ABC, Generic[Request, Response, Answer]):
    def __init__(
        self,
        api: Api[Request, Response],
        handle: Handle[Request, Answer],
        guard: Guard[Request, Answer],  # with no default, so that no API is served without a rule
        refusal: Refusal[Request, Answer],
        throttled: Throttled[Request, Answer] | None = None,
        *,
        runs_in_turn: bool = False,
    ) -> None:
        """Most requests go straight to their connection's task. One that `runs_in_turn` calls
        `context.turns.leave` itself, before it waits for anything but a `context.new_wakeup`.
        """
        self.api = api
        self.handle = handle
        self.guard = guard
        self.refusal = refusal
        self.throttled = throttled
        self.runs_in_turn = runs_in_turn

    @property
    def selects_by(self) -> Selectors:
        return self.refusal.selects_by

    async def serve(self, frame: bytearray, context: Context, channel: Channel) -> Reply | None:
        if not self.runs_in_turn:
            await context.turns.leave()
        services = context.services
        meter = services.meter
        began = trio.current_time() if meter else 0.0
        request, elements = self.api.decode_and_count(frame, context.header)
        channel.account.charge(elements * _ELEMENT_BYTES)
        handle: Handle[Request, Answer] = self._guarded if services.acls else self.handle
        if services.quotas.are_set and self.throttled:
            handle = partial(self.throttled, channel.pipeline, handle)
        if interceptor := services.interceptor:
            answer = await self._intercepted(interceptor, handle, context, request)
        else:
            answer = await handle(context, request)
        channel.account.release(elements * _ELEMENT_BYTES)
        reply = self._reply(answer, context.header)
        if meter:
            meter.record(self.api.name, len(frame), began, answer, reply)
        return reply

    def _guarded(self, context: Context, request: Request) -> Awaitable[Answer]:
        return self.guard(Call(context, self.api.name, request, self.handle, self.refusal))

    def _intercepted(
        self,
        interceptor: Interceptor,
        handle: Handle[Request, Answer],
        context: Context,
        request: Request,
    ) -> Awaitable[Answer]:
        return interceptor(
            context,
            lambda: self.refusal.parts(context, request),
            lambda: handle(context, request),
            lambda verdict: self.refusal.refuse_parts(context, request, verdict, handle),
        )

    @abstractmethod
    def _reply(self, answer: Answer, header: RequestHeader) -> Reply | None: ...


class Handler(_Handler[Request, Response, Response]):
    """An API whose function returns its response. The connection's next request waits for that."""

    def _reply(self, answer: Response, header: RequestHeader) -> Reply:
        return self.api.encode_response(answer, header.api_version, header.correlation_id)


class PipelinedHandler(_Handler[Request, Response, Pending]):
    """An API whose function returns a reply that is completed later, or None if none is wanted."""

    def _reply(self, answer: Pending, header: RequestHeader) -> Reply | None:
        return answer


class _NamedApi(Protocol):
    key: int
    name: str
    versions: range  # always from 0: librdkafka turns features off if it misses their oldest one


class ServedApi(Protocol):
    """What can be done with any handler, without knowing the types of its messages."""

    @property
    def api(self) -> _NamedApi: ...

    @property
    def selects_by(self) -> Selectors: ...

    async def serve(self, frame: bytearray, context: Context, channel: Channel) -> Reply | None: ...
