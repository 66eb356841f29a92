"""kafkalite.client beside the other Python clients, all on a kafkalite cluster."""

import sys

from tests.bench import driver, library_load, results
from tests.bench.clusters import Kafkalite
from tests.support.history import Violation

_BACKLOG_PER_S = 200_000  # records, for each second that a round should last


def produce(arena):
    cluster = arena.cluster(Kafkalite)

    def play(library):
        with cluster.topic() as topic:
            report = _run(library, "produce", cluster, topic, arena.effort.seconds / 2)
            _check(library, report, cluster.drive("consume", topic))
        return report

    yield _against_the_faster("produce", arena, play)


def consume(arena):
    cluster = arena.cluster(Kafkalite)
    load = {"size": len(library_load.VALUE), "batch": library_load.BATCH_BYTES}
    with cluster.topic() as topic:
        count = int(_BACKLOG_PER_S * arena.effort.seconds)
        written = cluster.drive("produce", topic, count=count, **load)

        def play(library):
            report = _run(library, "consume", cluster, topic, written["records"])
            _check(library, report, written)
            return report

        yield _against_the_faster("consume", arena, play)


def _run(library, action, cluster, topic, amount):
    arguments = [library, action, cluster.bootstrap, topic, str(amount)]
    with driver.running([sys.executable, "-m", library_load.__name__, *arguments]) as running:
        return running.report()


def _check(library, report, topic):
    if report["records"] != topic["records"]:
        raise Violation(f"{library} counted {report['records']} records of {topic['records']}")


def _against_the_faster(action, arena, play):
    played = arena.alternate(list(library_load.LIBRARIES), play)
    ours, *others = (results.summary(name, each, "records_per_s") for name, each in played.items())
    slower, faster = sorted(others, key=lambda side: side["median"])
    name = f"kafkalite.client against the faster Python client, {action}"
    note = f"{slower['label']}: {slower['median']:,.0f} records/s"
    return results.ratio(name, "records/s", ours, faster, at_least=1.5, note=note)
