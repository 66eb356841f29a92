"""One request as a guard sees it: who is asking, and the ways to answer."""

from collections.abc import Awaitable, Callable
from typing import Any

from kafkalite.broker import refusals
from kafkalite.broker.api.context import Context, Handle
from kafkalite.protocol.acls import (
    CLUSTER_NAME,
    OPERATIONS,
    Operation,
    Resource,
    as_bits,
    spelling,
)
from kafkalite.protocol.api import Api
from kafkalite.protocol.errors import ErrorCode

_ERRORS = {
    Resource.TOPIC: ErrorCode.TOPIC_AUTHORIZATION_FAILED,
    Resource.GROUP: ErrorCode.GROUP_AUTHORIZATION_FAILED,
    Resource.CLUSTER: ErrorCode.CLUSTER_AUTHORIZATION_FAILED,
    Resource.TRANSACTIONAL_ID: ErrorCode.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
}
_MAX_LOGGED = 250


class Caller:
    def __init__(self, context: Context, request_name: str) -> None:
        assert context.services.acls, "guards run only with an authorizer"
        self.context = context
        self._authorizer = context.services.acls.authorizer
        self._who = context.principal, context.peer.host
        self._request_name = request_name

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
            self._request_name,
        )
        return _ERRORS[resource]

    def operations(self, resource: Resource, name: str = CLUSTER_NAME) -> int:
        """For an authorized-operations field."""
        allowed = self._authorizer.operations(*self._who, resource, name)
        return as_bits(allowed.intersection(OPERATIONS[resource]))


class Call(Caller):
    def __init__(self, api: Api[Any, Any], handle: Handle, context: Context) -> None:
        super().__init__(context, api.name)
        self._api = api
        self._handle = handle

    async def proceed(self, request: Any) -> Any:
        return await self._handle(self.context, request)

    async def refuse(self, request: Any, code: int) -> Any:
        return await refusals.refuse_all(self._api, code, self.context, request)

    async def unless(self, request: Any, denial: int) -> Any:
        """Refuse the whole request if there is a denial, and else proceed."""
        return await (self.refuse(request, denial) if denial else self.proceed(request))

    async def per_item(self, request: Any, verdict: refusals.ItemVerdict) -> Any:
        shape = refusals.PER_ITEM[self._api.name]
        return await shape.refuse(verdict, self._handle, self.context, request)

    async def per_topic(self, request: Any, operation: Operation) -> Any:
        """Refuse the partitions of each topic on which the caller may not do that."""
        shape = refusals.PER_PARTITION[self._api.name]
        codes = {
            name: ErrorCode.UNKNOWN_TOPIC_ID
            if name is None
            else self.denial(operation, Resource.TOPIC, name)
            for name in shape.names(self.context, request)
        }
        if not any(codes.values()):
            return await self._handle(self.context, request)
        return await shape.refuse(lambda name, _: codes[name], self._handle, self.context, request)


Guard = Callable[[Call, Any], Awaitable[Any]]
