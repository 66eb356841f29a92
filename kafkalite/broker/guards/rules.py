"""The guards that need one permission, or none."""

from typing import Any

from kafkalite.broker.guards.call import Call, Guard
from kafkalite.protocol.acls import Operation, Resource


async def anyone(call: Call, request: Any) -> Any:
    """Only for what comes before a login, and says nothing of the cluster."""
    return await call.proceed(request)


def on_cluster(operation: Operation) -> Guard:
    return lambda call, request: call.unless(request, call.denial(operation, Resource.CLUSTER))


def on_topics(operation: Operation) -> Guard:
    return lambda call, request: call.per_topic(request, operation)


def on_group(operation: Operation) -> Guard:
    return lambda call, request: call.unless(
        request, call.denial(operation, Resource.GROUP, request.group_id)
    )
