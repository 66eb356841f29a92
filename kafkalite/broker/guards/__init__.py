"""With an authorizer, one of these stands in front of each handler. `api/registry` says which.

A guard gives the handler only what the caller may ask, and takes out of the answer what the caller
may not see. It judges before anything is looked up, so a denial is the same whether or not the
thing exists. It never awaits between judging and calling the handler, or a topic could appear, or
an id be resolved, in between.
"""

from kafkalite.broker.guards import groups, metadata, records, topics, transactions
from kafkalite.broker.guards.call import Call, Guard
from kafkalite.broker.guards.rules import anyone, on_cluster, on_group, on_topics
from kafkalite.broker.guards.topics import on_configs

__all__ = [
    "Call",
    "Guard",
    "anyone",
    "groups",
    "metadata",
    "on_cluster",
    "on_configs",
    "on_group",
    "on_topics",
    "records",
    "topics",
    "transactions",
]
