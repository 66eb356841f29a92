"""Keeping a delayed request from spoiling a later transaction or commit.

Nothing in a request says which transaction it belongs to. But one connection keeps its order, and a
client that gives up on a request gives up on its connection too. So a request is dropped if its
connection may have been left behind. That connection is closed rather than answered: a client that
does still use it then sends the request again, on a new one.
"""

import math
from enum import Enum, auto

from kafkalite.broker.api.context import Context, Disconnect
from kafkalite.broker.transactions.transaction import ProducerIdAndEpoch


class Role(Enum):
    """What a broker is to a producer, which may keep a connection for each."""

    TRANSACTION_COORDINATOR = auto()
    GROUP_COORDINATOR = auto()
    LEADER = auto()


def drop_if_abandoned(context: Context) -> None:
    if context.has_hung_up():
        raise Disconnect("it was closed with a transactional request still queued")


def drop_if_delayed(
    context: Context,
    role: Role,
    id_: str,
    producer: ProducerIdAndEpoch,
    resigned_at: float = -math.inf,
) -> None:
    """`resigned_at` is when this broker last lost the role. What the producer then did at another
    broker is not known here, so any connection from before may have been replaced.
    """
    drop_if_abandoned(context)
    if context.opened_at < resigned_at:
        raise Disconnect(f"another broker has coordinated for {id_!r} since it was opened")
    if not context.services.connections.latest.use((role, id_, producer), context.opened_at):
        raise Disconnect(f"the producer of {id_!r} has replaced it with a newer one")


def drop_if_overtaken(context: Context, group_id: str, member_id: str) -> None:
    """A plain commit is dropped only if its connection is closed and a newer one has committed.

    Neither is enough alone: a consumer may commit over several connections, or close one without
    waiting for the answer.
    """
    is_latest = context.services.connections.latest.use((group_id, member_id), context.opened_at)
    if not is_latest and context.has_hung_up():
        raise Disconnect(f"it was closed, and {group_id!r} has since committed on a newer one")
