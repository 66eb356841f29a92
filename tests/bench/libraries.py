"""The client's three forms beside the other Python clients, all on a kafkalite cluster.

A row sets a form beside its rival at the payload where it compares worst. The note has the rest.
"""

import contextlib
import json
import sys

from kafkalite.client import TopicPartition
from kafkalite.client.blocking import Admin
from tests.bench import driver, library_load, results
from tests.bench.clusters import PARTITIONS, Kafkalite
from tests.bench.library_load import PAYLOADS
from tests.support.history import Violation

_ROUNDS = 3
_SHARE = 0.2  # of a round's usual length, since there are 96 loads
_MOST_RECORDS, _MOST_BYTES = 2_000_000, 400e6  # for each second of a load
_TITLES = {
    "send": "sending in bulk",
    "send-each": "awaiting each record sent",
    "poll": "polling",
    "read-each": "reading one record at a time",
}
# Each form's rival, and how many times as fast it must be in bulk. One at a time, that is 1.
_RIVALS = {
    "kafkalite.client.aio": ("aiokafka", 2),
    "kafkalite.client.blocking": ("confluent-kafka", 1),
    "kafkalite.client": ("kafka-python", 1.5),
}


def produce(arena):
    cluster = arena.cluster(Kafkalite)
    with _started(arena, cluster) as running:

        def play(library, action):
            with cluster.topic() as topic:
                reports = {
                    payload: _ask(running[library], action, payload, topic, _limit(arena, payload))
                    for payload in PAYLOADS
                }
                _check(library, sum(each["records"] for each in reports.values()), cluster, topic)
            return {"payloads": reports}

        for action in "send", "send-each":
            yield from _rows(arena, action, list(running), play)


def consume(arena):
    cluster = arena.cluster(Kafkalite)
    with _started(arena, cluster) as running, contextlib.ExitStack() as stack:
        topics = {payload: stack.enter_context(cluster.topic()) for payload in PAYLOADS}
        with _start("kafkalite.client.blocking", cluster, seconds=30) as writer:
            for payload, topic in topics.items():
                _ask(writer, "send", payload, topic, _limit(arena, payload))

        def play(library, action):
            reports = {
                payload: _ask(running[library], action, payload, topic, _limit(arena, payload))
                for payload, topic in topics.items()
            }
            return {"payloads": reports}

        for action in "poll", "read-each":
            yield from _rows(arena, action, list(running), play)


def _limit(arena, payload):
    per_second = min(_MOST_RECORDS, _MOST_BYTES / PAYLOADS[payload].size)
    return int(per_second * arena.effort.seconds * _SHARE) // 100 * 100


def _start(library, cluster, seconds):
    command = [sys.executable, "-m", library_load.__name__, library, cluster.bootstrap]
    return driver.running([*command, str(seconds)])


@contextlib.contextmanager
def _started(arena, cluster):
    seconds = arena.effort.seconds * _SHARE
    with contextlib.ExitStack() as stack:
        yield {
            library: stack.enter_context(_start(library, cluster, seconds))
            for library in (library_load.LIBRARIES if arena.with_peers else _RIVALS)
        }


def _ask(running, *load):
    running.tell(json.dumps(load))
    return running.report()


def _check(library, count, cluster, topic):
    with Admin(cluster.bootstrap) as admin:
        ends = admin.list_offsets([TopicPartition(topic, index) for index in range(PARTITIONS)])
    if count != sum(ends.values()):
        raise Violation(f"{library} counted {count} records of {sum(ends.values())}")


def _rows(arena, action, libraries, play):
    rounds = min(_ROUNDS, arena.effort.rounds)
    played = arena.alternate(libraries, lambda library: play(library, action), rounds)
    rates = {
        library: {
            payload: results.summary(
                library, [each["payloads"][payload] for each in outcomes], "records_per_s"
            )
            for payload in PAYLOADS
        }
        for library, outcomes in played.items()
    }
    for form, (rival, target) in _RIVALS.items():
        ours, theirs = rates[form], rates.get(rival)
        worst = min(ours, key=lambda p: ours[p]["median"] / (theirs[p]["median"] if theirs else 1))
        note = "; ".join(
            f"{payload}: {ours[payload]['median']:,.0f}"
            + (f" against {theirs[payload]['median']:,.0f}" if theirs else "")
            for payload in PAYLOADS
        )
        yield results.ratio(
            f"{form}, {_TITLES[action]}",
            "records/s",
            ours[worst],
            theirs and theirs[worst],
            at_least=1 if action.endswith("each") else target,
            note=note,
        )
