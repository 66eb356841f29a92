"""One of the two clusters: where a request goes, and how to wait until it has taken effect."""

import contextlib
from typing import NamedTuple

from kafkalite.broker.coordination.placement import java_hash
from kafkalite.broker.metadata.topic_names import OFFSETS_TOPIC, TRANSACTIONS_TOPIC
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.describe_groups import DESCRIBE_GROUPS, DescribeGroupsRequest
from kafkalite.protocol.messages.describe_transactions import (
    DESCRIBE_TRANSACTIONS,
    DescribeTransactionsRequest,
)
from kafkalite.protocol.messages.find_coordinator import FIND_COORDINATOR, FindCoordinatorRequest
from kafkalite.protocol.messages.list_offsets import LATEST_TIMESTAMP
from kafkalite.protocol.messages.metadata import METADATA, MetadataRequest
from tests.support.wait import wait_until
from tests.support.wire import Wire

GROUP, TRANSACTION = 0, 1
HOMES = {GROUP: OFFSETS_TOPIC, TRANSACTION: TRANSACTIONS_TOPIC}


# A request is addressed to a broker's id, or to a role, which each side fills in its own way.
def controller(side):
    return side.metadata().controller_id


class Coordinator(NamedTuple):
    key: str
    kind: int = GROUP

    def __call__(self, side):
        return side.coordinator(self.key, self.kind)


class AnyBut(NamedTuple):
    role: object

    def __call__(self, side):
        return min(side.addresses.keys() - {self.role(side)})


class Side:
    """`bootstrap` lists every broker, from id 1 up.

    `connect` turns an address into a `Wire`, and is the place to authenticate.
    """

    def __init__(self, bootstrap, connect=Wire):
        self._connect = connect
        self._open = contextlib.ExitStack()
        self._wires = {}
        self._all = dict(enumerate(bootstrap.split(","), 1))
        self.refresh()

    def close(self):
        self._open.close()
        self._wires.clear()

    def refresh(self, *live):
        """Forget all that a broker's stop or start may have changed."""
        self.close()
        self._homes = {}
        self.addresses = {id_: self._all[id_] for id_ in live or self._all}

        def agrees(broker):
            view = self.wire(broker).call(METADATA, MetadataRequest([]), 12)
            known = {broker.node_id for broker in view.brokers}
            return known == self.addresses.keys() and view.controller_id in known

        wait_until(lambda: all(map(agrees, self.addresses)), "the brokers to know each other")

    def resolve(self, to):
        return to(self) if callable(to) else to

    def wire(self, to, line=None):
        """A request that waits holds up its connection, so it needs a `line` of its own."""
        key = self.resolve(to), line
        if key not in self._wires:
            self._wires[key] = self._open.enter_context(self._connect(self.addresses[key[0]]))
        return self._wires[key]

    def forget(self, wire):
        self._wires = {key: other for key, other in self._wires.items() if other is not wire}

    def metadata(self):
        return self.wire(min(self.addresses)).call(METADATA, MetadataRequest([]), 12)

    def home_leaders(self, kind):
        """The leader of each partition of the internal topic, which this creates if need be."""
        if kind not in self._homes:
            wire, request = self.wire(min(self.addresses)), FindCoordinatorRequest("any", kind)
            wait_until(lambda: not wire.call(FIND_COORDINATOR, request, 3).error_code, HOMES[kind])
            self._homes[kind] = [p.leader_id for p in self.wait_for_topic(HOMES[kind]).partitions]
        return self._homes[kind]

    def coordinator(self, key, kind=GROUP):
        leaders = self.home_leaders(kind)
        return leaders[java_hash(key) % len(leaders)]

    def wait_for_coordinator(self, key, kind):
        """Until it has loaded its partition."""
        wire = self.wire(Coordinator(key, kind))

        def is_loaded():
            if kind == GROUP:
                reply = wire.call(DESCRIBE_GROUPS, DescribeGroupsRequest([key]))
                return not reply.groups[0].error_code
            return self.transaction(key).error_code in (0, ErrorCode.TRANSACTIONAL_ID_NOT_FOUND)

        wait_until(is_loaded, f"the coordinator of {key}")

    def transaction(self, key):
        wire, request = self.wire(Coordinator(key, TRANSACTION)), DescribeTransactionsRequest([key])
        return wire.call(DESCRIBE_TRANSACTIONS, request).transaction_states[0]

    def wait_for_topic(self, name, partitions=1):
        """Until every broker knows the topic, and its leaders serve it."""

        def is_known(view):
            return len(view.partitions) >= partitions and not view.error_code

        def served():
            views = [self.wire(broker).describe(name) for broker in self.addresses]
            return (
                all(map(is_known, views))
                and all(p.leader_id >= 0 for view in views for p in view.partitions)
                and all(self._serves(name, p) for p in views[0].partitions)
                and views[0]
            )

        topic = wait_until(served, f"{name} to be served")
        topic.partitions.sort(key=lambda partition: partition.partition_index)
        return topic

    def _serves(self, name, partition):
        def code(broker):
            found = self.wire(broker).list_offset(
                name, LATEST_TIMESTAMP, partition.partition_index, epoch=partition.leader_epoch + 1
            )
            return found.error_code

        # Only a replica that has taken up its role can tell that an epoch is yet to come.
        return code(partition.leader_id) == ErrorCode.UNKNOWN_LEADER_EPOCH

    def wait_for_no_topic(self, name):
        wires = list(map(self.wire, self.addresses))
        wait_until(lambda: all(w.describe(name).error_code for w in wires), f"{name} to go")
