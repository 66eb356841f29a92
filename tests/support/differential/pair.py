"""Apache Kafka and kafkalite behind one `call`, which asks both and notes how they differ."""

import uuid
from collections import Counter, defaultdict
from typing import NamedTuple

from kafkalite.protocol.api import Api, read_correlation_id
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.api_versions import API_VERSIONS, ApiVersionsRequest
from kafkalite.protocol.messages.delete_topics import DELETE_TOPICS, DeleteTopicsRequest
from kafkalite.protocol.messages.fetch import FETCH
from kafkalite.protocol.messages.find_coordinator import FIND_COORDINATOR
from kafkalite.protocol.messages.init_producer_id import INIT_PRODUCER_ID
from kafkalite.protocol.messages.metadata import METADATA, MetadataRequest
from kafkalite.protocol.messages.produce import PRODUCE
from tests.support.differential.allowances import ALLOWANCES
from tests.support.differential.comparison import ERROR_CODES, Comparison, plain, values_of
from tests.support.differential.counterparts import Counterparts, render
from tests.support.differential.side import HOMES, controller
from tests.support.wait import wait_until

CLOSED, SILENT = "(the connection was closed)", "(no reply)"
_MAX_REPORTED = 12


class Exchange(NamedTuple):
    api: Api
    version: int
    request: object
    to: object
    reply: object = None  # Kafka's

    def __str__(self):
        to = getattr(self.to, "__name__", self.to)
        return f"{self.api.name} v{self.version} to {to}: {self.request!r:.900}"


class Pair:
    """As a context manager, it fails on exit if a difference was not allowed for."""

    def __init__(self, kafka, ours, allowances=ALLOWANCES):
        self.kafka, self.ours = self.sides = kafka, ours
        self.prefix = f"diff-{uuid.uuid4().hex[:8]}-"  # others use the same clusters
        self.placed_freely = set()  # the topics and indexes whose replicas no request chose
        self.outcomes = defaultdict(set)  # for an API and version: whether Kafka said yes, or no
        self.allowed = Counter()
        self.unexplained = []
        self._history = []
        self._allowances = allowances
        self._counterparts = Counterparts()

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        try:
            for side in self.sides:
                side.close()  # a connection may still be waiting for a reply
                self._delete_topics(side)
                side.close()
        finally:
            assert not self.unexplained, self._report()

    def call(self, api, request, version, to=1, **options):
        """Returns Kafka's reply."""
        return self.begin(api, request, version, to, **options)()

    def begin(self, api, request, version, to, line=None, only=None, retry_on=None):
        """Send a request. The function returned waits for the replies, and compares them.

        `only` names a list that has other tests' entries too, and the field to tell ours by.
        Kafka, and only Kafka, is asked again for as long as it answers with the code `retry_on`.
        """
        exchange, passing = Exchange(api, version, request, to), {retry_on}
        if api is INIT_PRODUCER_ID:  # until that broker has fetched its first block of ids
            passing.add(ErrorCode.COORDINATOR_LOAD_IN_PROGRESS)
        wires = [side.wire(to, line) for side in self.sides]
        self._counterparts.tick()
        requests = render(request), render(request, self._counterparts.ours)
        sent = [_send(wire, exchange, r) for wire, r in zip(wires, requests, strict=True)]

        def finish():
            replies = list(map(_receive, self.sides, wires, sent, [exchange] * 2))

            def is_final():
                if passing.isdisjoint(values_of(plain(replies[0], version), *ERROR_CODES)):
                    return True
                replies[0] = wires[0].call(api, requests[0], version)
                return False

            wait_until(is_final, f"Kafka to stop answering {passing}")
            trees = [plain(reply, version) for reply in replies]
            for side, tree in zip(self.sides, trees, strict=True):
                if isinstance(tree, dict):
                    self._narrow(tree, only)
                    _regroup(exchange, tree)
                    _name_roles(side, exchange, tree)
            self.judge(exchange, *trees)
            return replies[0]

        return finish

    def take_differences(self):
        """For a test that expects some. Each is the field's name, Kafka's value and ours."""
        found, self.unexplained = self.unexplained, []
        return [(d.path[-1] if d.path else None, d.kafkas, d.ours) for _, d in found]

    def settle(self, condition, what):
        """Kafka does much after it has answered, so both sides are given time to catch up."""
        for side in self.sides:
            wait_until(lambda side=side: condition(side), what)

    def _narrow(self, tree, only):
        if only:
            entries, key = only
            tree[entries] = [e for e in tree[entries] if e[key].startswith(self.prefix)]

    def judge(self, exchange, kafkas, ours):
        exchange = exchange._replace(reply=kafkas)
        if not self.unexplained:
            self._history.append(exchange)
        is_refused = kafkas == CLOSED or any(values_of(kafkas, *ERROR_CODES))
        self.outcomes[exchange.api, exchange.version].add("refused" if is_refused else "served")
        comparison = Comparison(self._counterparts, self.placed_freely)
        for difference in comparison.differences(kafkas, ours):
            allowance = next((a for a in self._allowances if a.covers(exchange, difference)), None)
            if allowance:
                self.allowed[allowance] += 1
            else:
                self.unexplained.append((exchange, difference))

    def _report(self):
        for exchange in self._history:  # for pytest to show
            print(exchange, "->", *values_of(exchange.reply, *ERROR_CODES))
        lines, last = ["kafkalite does not answer as Kafka does:"], None
        for exchange, difference in self.unexplained[:_MAX_REPORTED]:
            lines += (
                [f"    {difference}"] if exchange is last else [str(exchange), f"    {difference}"]
            )
            last = exchange
        return "\n".join(lines)

    def _delete_topics(self, side):
        wire = side.wire(controller)
        topics = wire.call(METADATA, MetadataRequest(None)).topics
        names = [topic.name for topic in topics if topic.name.startswith(self.prefix)]
        wire.call(DELETE_TOPICS, DeleteTopicsRequest(topic_names=names, timeout_ms=0), 5)


def _expects_no_reply(exchange):
    return exchange.api is PRODUCE and exchange.request.acks == 0


def _send(wire, exchange, request):
    sent = wire.send(exchange.api, request, exchange.version)
    if _expects_no_reply(exchange):  # the answer to the next request shows that none is coming
        try:
            wire.send(API_VERSIONS, ApiVersionsRequest(), 0)
        except ConnectionError:
            return sent
    return sent


def _receive(side, wire, sent, exchange):
    api, version, correlation_id = sent
    if (frame := wire.frame()) is None:
        side.forget(wire)
        return CLOSED
    if _expects_no_reply(exchange) and read_correlation_id(frame) == correlation_id + 1:
        return SILENT
    assert read_correlation_id(frame) == correlation_id
    return api.decode_response(frame, version)


def _regroup(exchange, tree):
    """Kafka answers last for the partitions that it does not know, naming their topics again."""
    if exchange.api is FETCH:
        topics = {}
        for entry in tree["responses"]:
            first = topics.setdefault(entry.get("topic", entry.get("topic_id")), entry)
            first["partitions"] += [] if first is entry else entry["partitions"]
        tree["responses"] = list(topics.values())


def _name_roles(side, exchange, tree):
    """Put an address or a coordinator's id in words that hold for both sides, if it is right."""
    entries = tree.get("brokers") or tree.get("node_endpoints") or tree.get("coordinators")
    for entry in entries or [tree]:
        broker = entry.get("node_id", entry.get("broker_id"))
        if "port" in entry and side.addresses.get(broker) == f"{entry['host']}:{entry['port']}":
            entry["host"] = entry["port"] = "that broker's"
        if exchange.api is FIND_COORDINATOR and broker is not None and broker >= 0:
            key = entry.get("key", exchange.request.key)
            kind = exchange.request.key_type if exchange.version else 0
            if kind in HOMES and broker == side.coordinator(key, kind):
                entry["node_id"] = "the leader of the key's partition"
