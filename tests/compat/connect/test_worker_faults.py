"""Workers and brokers are killed and paused. librdkafka checks that each record is there once."""

import collections
import contextlib
import uuid

import pytest

from kafkalite.client.blocking import Admin
from tests.support.connect_plugins import COUNTER, with_counter
from tests.support.connect_workers import ConnectProcess
from tests.support.ecosystem.results import Tail, create_topics
from tests.support.wait import wait_until

COUNTERS = 4
QUICK = {"session.timeout.ms": 2000}


def counted(tail):
    """How far each counter is. It fails at a gap or a repeat."""
    due = collections.Counter()
    for message in tail.so_far():
        counter, number = message.value().decode().split(":")
        assert int(number) == due[counter], (
            f"counter {counter} has {number} after {due[counter] - 1}"
        )
        due[counter] += 1
    return [due[str(counter)] for counter in range(COUNTERS)]


def wait_for_progress(tail):
    before = counted(tail)

    def have_all_gone_on():
        return all(now > then + 5 for now, then in zip(counted(tail), before, strict=True))

    wait_until(have_all_gone_on, "every counter to go on", 90)


def wait_until_shared(workers):
    def is_shared():
        tasks = workers[0].status("counter")["tasks"]
        running = sorted(task["worker_id"] for task in tasks if task["state"] == "RUNNING")
        return running == sorted(worker.id for worker in workers)

    wait_until(is_shared, "a task on each worker", 90)


@pytest.fixture
def counting(tmp_path, topic):
    """Starts two workers, with a task of a source on each."""
    with contextlib.ExitStack() as stack:

        def start(bootstrap, settings=None):
            create_topics(bootstrap, topic)
            shared = {"group": f"faults-{uuid.uuid4().hex[:8]}", "env": with_counter(tmp_path)}
            workers = [ConnectProcess(bootstrap, tmp_path, settings, **shared) for _ in range(2)]
            for worker in workers:
                stack.enter_context(worker)
            config = {"topic": topic, "counters": COUNTERS, "tasks.max": 2, "pause": 0.02}
            workers[0].put("counter", COUNTER | config)
            wait_until_shared(workers)
            tail = stack.enter_context(Tail(bootstrap, topic))
            wait_for_progress(tail)
            return *workers, tail

        yield start


def test_a_source_is_exactly_once_through_kills_and_pauses(make_cluster, counting):
    cluster = make_cluster(settings={"group.min.session.timeout.ms": 1000})
    first, second, tail = counting(cluster.bootstrap, QUICK)

    first.kill()
    second.wait_for("counter", tasks=2, on=[second])
    wait_for_progress(tail)
    first.start()
    wait_until_shared([first, second])

    # While it is paused, its task's number goes out of use. Only a round of fencing reaches it.
    tasks = first.status("counter")["tasks"]
    zombie, other = (first, second) if tasks[1]["worker_id"] == first.id else (second, first)
    with Admin(cluster.bootstrap) as admin:
        zombie.pause()
        before = admin.describe_transaction(f"{first.group}-counter-1").producer_epoch
        other.ask("PATCH", "/connectors/counter/config", {"tasks.max": 1})
        other.wait_for("counter", tasks=1, on=[other])
        wait_for_progress(tail)
        assert admin.describe_transaction(f"{first.group}-counter-1").producer_epoch > before
        wait_until(lambda: len(admin.describe_group(first.group).members) == 1, "its session's end")
    zombie.resume()
    wait_until(lambda: "lost its place" in zombie.log.read_text(), "it to notice")
    zombie.ask("PATCH", "/connectors/counter/config", {"tasks.max": 2})
    wait_until_shared([first, second])
    wait_for_progress(tail)

    cluster.kill(1)
    second.kill()
    first.wait_for("counter", tasks=2, on=[first], timeout_s=90)
    wait_for_progress(tail)


def test_a_worker_that_is_cut_off_stops_its_tasks(make_cluster, tmp_path, topic):
    cluster = make_cluster(1, {"group.min.session.timeout.ms": 1000})
    with ConnectProcess(cluster.bootstrap, tmp_path, QUICK, env=with_counter(tmp_path)) as worker:
        worker.put("counter", COUNTER | {"topic": topic, "counters": COUNTERS})
        worker.wait_for("counter")
        wait_until(lambda: worker.offsets("counter"), "the first records")
        cluster.pause(1)
        wait_until(lambda: worker.http.get("/health").json()["status"] == "unhealthy", "its health")
        wait_until(lambda: "Stopped task counter-0" in worker.log.read_text(), "its stop", 60)
        assert worker.status("counter")["tasks"][0]["state"] == "UNASSIGNED"
        cluster.resume(1)
        worker.wait_for("counter")
        with Tail(cluster.bootstrap, topic) as tail:
            wait_for_progress(tail)


def test_workers_run_on_apache_kafka(kafka_bootstrap, counting):
    first, second, tail = counting(kafka_bootstrap)
    first.stop()
    second.wait_for("counter", tasks=2, on=[second])
    wait_for_progress(tail)
    second.kill()
    second.start()
    wait_for_progress(tail)
