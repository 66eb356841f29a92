"""With an authorizer, a guard stands in front of each API. Here is what guards have to work with.

A guard lets through only what the caller may ask, and takes out of the answer what the caller may
not see. It judges before anything is looked up, so a denial is the same whether or not the thing
exists. It never awaits between judging and proceeding, or a topic could appear, or an id be
resolved, in between.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic

from kafkalite.broker.api.context import Context, Handle
from kafkalite.broker.api.refusal import Item, PerItem, Refusal, Result
from kafkalite.protocol.acls import CLUSTER_NAME, OPERATIONS, Operation, Resource, as_bits, spelling
from kafkalite.protocol.api import Request, Response
from kafkalite.protocol.errors import ErrorCode

_ERRORS = {
    Resource.TOPIC: ErrorCode.TOPIC_AUTHORIZATION_FAILED,
    Resource.GROUP: ErrorCode.GROUP_AUTHORIZATION_FAILED,
    Resource.CLUSTER: ErrorCode.CLUSTER_AUTHORIZATION_FAILED,
    Resource.TRANSACTIONAL_ID: ErrorCode.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
}
_MAX_LOGGED = 250


@dataclass
class Caller:
    context: Context
    request_name: str

    def __post_init__(self) -> None:
        assert self.context.services.acls, "guards run only with an authorizer"
        self._authorizer = self.context.services.acls.authorizer
        self._who = self.context.principal, self.context.peer.host

    def may(self, operation: Operation, resource: Resource, name: str = CLUSTER_NAME) -> bool:
        """For filtering, or where another permission may yet do. Nothing is logged."""
        return self._authorizer.allows(*self._who, operation, resource, name)

    def may_on_some(self, operation: Operation, resource: Resource) -> bool:
        return self._authorizer.allows_some(*self._who, operation, resource)

    def denial(self, operation: Operation, resource: Resource, name: str = CLUSTER_NAME) -> int:
        """The error code, which is 0 if the caller may."""
        if self.may(operation, resource, name):
            return 0
        principal, host = self._who
        # %a escapes whatever could end the line, or the quotes.
        self.context.services.denials.log(
            "Denied %s on %s %a to %a at %s, for %s",
            spelling(operation),
            spelling(resource),
            name[:_MAX_LOGGED],
            principal[:_MAX_LOGGED],
            host,
            self.request_name,
        )
        return _ERRORS[resource]

    def operations(self, resource: Resource, name: str = CLUSTER_NAME) -> int:
        """For an authorized-operations field."""
        allowed = self._authorizer.operations(*self._who, resource, name)
        return as_bits(allowed.intersection(OPERATIONS[resource]))


@dataclass
class Call(Caller, Generic[Request, Response]):
    """One request as its guard sees it: who is asking, and the ways to answer."""

    request: Request
    handle: Handle[Request, Response]
    refusal: Refusal[Request, Response]

    async def proceed(self) -> Response:
        return await self.handle(self.context, self.request)

    def refuse(self, code: int) -> Response:
        return self.refusal.refuse(self.context, self.request, code)

    async def unless(self, denial: int) -> Response:
        """Refuse the whole request if there is a denial, and else proceed."""
        return self.refuse(denial) if denial else await self.proceed()

    async def per_item(
        self, refusal: PerItem[Request, Response, Item, Result], verdict: Callable[[Item], int]
    ) -> Response:
        return await refusal.refuse_items(self.context, self.request, verdict, self.handle)

    async def per_topic(self, operation: Operation) -> Response:
        """Refuse the partitions of each topic on which the caller may not do that."""
        codes: dict[str, int] = {}  # a topic is judged once, however many partitions are named

        def verdict(name: str | None, _index: int | None) -> int:
            if name is None:
                return ErrorCode.UNKNOWN_TOPIC_ID
            if name not in codes:
                codes[name] = self.denial(operation, Resource.TOPIC, name)
            return codes[name]

        return await self.refusal.refuse_parts(self.context, self.request, verdict, self.handle)


Guard = Callable[[Call[Request, Response]], Awaitable[Response]]


async def anyone(call: Call[Request, Response]) -> Response:
    """Only for what comes before a login, and says nothing of the cluster."""
    return await call.proceed()


def on_cluster(operation: Operation) -> Guard[Request, Response]:
    return lambda call: call.unless(call.denial(operation, Resource.CLUSTER))


def on_topics(operation: Operation) -> Guard[Request, Response]:
    return lambda call: call.per_topic(operation)
