"""The comparison can fail: whichever field of a real reply is changed, it notices."""

import copy

import pytest

from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.describe_cluster import DESCRIBE_CLUSTER, DescribeClusterRequest
from kafkalite.protocol.records import build_batch, read_records
from tests.support.differential.comparison import Comparison
from tests.support.differential.counterparts import Counterparts
from tests.support.differential.pair import Pair
from tests.support.differential.seeds import SEQUENCES
from tests.support.differential.sequences.idempotence import Idempotence
from tests.support.differential.side import Side
from tests.support.wire import Wire, now_ms

# Their wording is not compared, or they describe each side's own machine.
_FREE = (
    *("error_message", "batch_index_error_message", "documentation"),
    *("log_dir", "total_bytes", "usable_bytes"),
)


class Saboteur(Pair):
    """Spoils each field of each API once, in a reply that had been found equal."""

    def __init__(self, *sides):
        super().__init__(*sides)
        self.tried, self.missed = set(), []

    def judge(self, exchange, kafkas, ours):
        allowed = self.allowed.copy()
        super().judge(exchange, kafkas, ours)
        if self.unexplained or allowed != self.allowed:
            return
        for path in leaves(ours):
            field = exchange.api.name, *(step for step in path if isinstance(step, str))
            if field not in self.tried and field[-1] not in _FREE:
                self.tried.add(field)
                super().judge(exchange, kafkas, spoiled(ours, path))
                if not self.take_differences():
                    self.missed.append(field)


def leaves(tree, path=()):
    if isinstance(tree, dict | list) and tree:
        for step in tree if isinstance(tree, dict) else range(len(tree)):
            yield from leaves(tree[step], (*path, step))
    elif path and not isinstance(tree, list | None):
        yield path


def spoiled(tree, path):
    parent = tree = copy.deepcopy(tree)
    for step in path[:-1]:
        parent = parent[step]
    match value := parent[path[-1]]:
        case bool():
            parent[path[-1]] = not value
        case int() | float():
            parent[path[-1]] = value + (10_000 if value > 10**12 else 1)
        case _:
            parent[path[-1]] = value + (b"!" if isinstance(value, bytes) else type(value)("!"))
    return tree


@pytest.mark.parametrize("sequence", SEQUENCES)
def test_any_field_that_is_wrong_is_noticed(sides, sequence):
    brief = type("Brief", (sequence,), {"apis": (), "steps": 80})
    with Saboteur(*sides) as pair:
        brief(pair).run()
    assert pair.missed == []
    assert len(pair.tried) > 3 * len(sequence.apis) or len(pair.tried) > 15


def test_a_broker_that_stores_a_retry_again_fails_a_sequence(kafka_bootstrap, twin_bootstrap):
    class Forgetful(Wire):
        def send(self, api, request, version=None):
            for topic in getattr(request, "topic_data", ()):
                batch = topic.partition_data[0].records
                topic.partition_data[0].records = build_batch(read_records(batch))
            return super().send(api, request, version)

    pair = Pair(Side(kafka_bootstrap), Side(twin_bootstrap, Forgetful))
    with pytest.raises(AssertionError, match="does not answer as Kafka does"), pair:
        Idempotence(pair).run()


def test_an_address_must_be_that_of_the_broker_named(pair):
    with pair:
        pair.ours.addresses[2] = pair.ours.addresses[3]
        pair.call(DESCRIBE_CLUSTER, DescribeClusterRequest(), 1)
        assert [name for name, *_ in pair.take_differences()] == ["host", "port"]
        pair.ours.refresh()


def test_an_id_keeps_its_counterpart():
    comparison = Comparison(Counterparts())

    def agree(kafkas, ours):
        return not comparison.differences({"producer_id": kafkas}, {"producer_id": ours})

    assert agree(1000, 7)
    assert agree(1000, 7)
    assert not agree(1000, 8)
    assert not agree(1001, 7)
    assert not agree(-1, 9)


def test_clocks_must_have_been_read_during_the_same_request():
    counterparts, before = Counterparts(), now_ms() - 1
    counterparts.tick()
    during = now_ms()
    assert counterparts.same_moment(during, now_ms())
    assert not counterparts.same_moment(before, during)
    assert not counterparts.same_moment(during, during + 60_000)


def test_a_message_may_be_worded_freely_but_not_left_out():
    def agree(code, kafkas, ours):
        replies = ({"error_code": code, "error_message": text} for text in (kafkas, ours))
        return not Comparison(Counterparts()).differences(*replies)

    assert agree(ErrorCode.INVALID_REQUEST, "one way", "another")
    assert not agree(ErrorCode.INVALID_REQUEST, "one way", None)
    assert not agree(ErrorCode.NONE, None, "a warning")
