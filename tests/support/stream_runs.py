"""Applications that must give the same results on kafkalite and on Apache Kafka.

Each takes a cluster's address, a name that no topic there begins with, and a directory.
"""

import itertools
from collections import Counter

import trio

from kafkalite import client
from kafkalite.client.blocking import Admin, Consumer, Producer
from kafkalite.streams import App, Session, Tumbling, describe_application, reset
from tests.support.chaos.streams import Bank
from tests.support.chaos.testbed import Watch
from tests.support.stream_workers import TEXT_AND_JSON, ThreadedWorker
from tests.support.wait import wait_until


def create(bootstrap, name, **partitions):
    with Admin(bootstrap) as admin:
        for topic, count in partitions.items():
            admin.create_topic(f"{name}-{topic}", partitions=count, configs={"retention.ms": "-1"})


def send(bootstrap, topic, pairs, timestamps=None):
    keys, values = zip(*pairs, strict=True)
    with Producer(bootstrap, **TEXT_AND_JSON) as producer:
        producer.send_many(topic, values, keys=keys, timestamps=timestamps)


def until(bootstrap, topic, expected):
    """Until the topic has these pairs in any order, or for a dict, these latest values."""
    collect = dict if isinstance(expected, dict) else sorted
    found = None

    def find_difference():
        nonlocal found
        found = collect((record.key, record.value) for record in consumer.read(topic))
        return None if found == collect(expected) else f"{topic} has {found}, not {expected}"

    with Consumer(bootstrap, **TEXT_AND_JSON) as consumer:
        Watch().wait_out(find_difference, interval_s=0.2)


def ask(bootstrap, function, *arguments, **options):
    async def main():
        async with client.Admin(bootstrap) as admin:
            return await function(admin, *arguments, **options)

    return trio.run(main)


def a_join_and_a_window_give_final_results_once_input_goes_quiet(bootstrap, name, directory):
    app = App(name, idle=2)
    orders = app.stream(f"{name}-orders").select_key(lambda _, order: order["customer"])
    (
        orders.join(app.table(f"{name}-customers"), lambda order, region: (region, order["amount"]))
        .group_by(lambda _, sale: sale[0])
        .windowed_by(Tumbling(1, grace=0), emit="final")
        .aggregate(int, lambda _, sale, total: total + sale[1], name="totals")
        .to_stream()
        .map(lambda window, total: (f"{window.key}@{window.start}", total))
        .to(f"{name}-revenue")
    )
    create(bootstrap, name, orders=2, customers=3, revenue=1)
    send(bootstrap, f"{name}-customers", [(f"c{n}", f"r{n % 3}") for n in range(10)], [1] * 10)
    orders = [(f"o{n}", {"customer": f"c{n % 10}", "amount": n}) for n in range(500)]
    send(bootstrap, f"{name}-orders", orders, range(1000, 6000, 10))
    expected = Counter()
    for n in range(500):
        expected[f"r{n % 10 % 3}@{1000 + n // 100 * 1000}"] += n
    with ThreadedWorker(app, bootstrap, state_dir=directory) as worker:
        worker.until_running()
        until(bootstrap, f"{name}-revenue", list(expected.items()))


def tables_streams_and_a_global_table_join_across_two_workers(bootstrap, name, directory):
    app = App(name, idle=2)
    staff, teams = app.table(f"{name}-staff"), app.table(f"{name}-teams")
    staff.join(teams, lambda _, team: team, on=lambda _, team: team).to(f"{name}-placed")
    floors = app.global_table(f"{name}-floors")
    calls = app.stream(f"{name}-calls").join(floors, lambda _, floor: floor, on=lambda _, to: to)
    answers = app.stream(f"{name}-answers")
    calls.left_join(answers, lambda *both: both, within=1, grace=0).to(f"{name}-pairs")
    spells = calls.group_by_key().windowed_by(Session(5, grace=0), emit="final").count()
    spells.to_stream().map(lambda window, count: (window.key, count)).to(f"{name}-spells")
    create(bootstrap, name, staff=2, teams=3, floors=2, calls=2, answers=3)
    create(bootstrap, name, placed=1, pairs=1, spells=1)
    send(bootstrap, f"{name}-staff", [("ann", "x"), ("bo", "y")])
    send(bootstrap, f"{name}-teams", [("x", "red"), ("y", "blue")])
    send(bootstrap, f"{name}-floors", [("x", 1), ("y", 2)])
    send(bootstrap, f"{name}-calls", [("ann", "x"), ("ann", "y"), ("bo", "y")], [1000, 4000, 4000])
    send(bootstrap, f"{name}-answers", [("ann", "yes")], [1500])
    first, second = (ThreadedWorker(app, bootstrap, state_dir=directory) for _ in range(2))
    with first, second:
        until(bootstrap, f"{name}-placed", {"ann": "red", "bo": "blue"})
        send(bootstrap, f"{name}-staff", [("ann", "y"), ("bo", None)])
        until(bootstrap, f"{name}-placed", {"ann": "blue", "bo": None})
        pairs = [("ann", [1, "yes"]), ("ann", [2, None]), ("bo", [2, None])]
        until(bootstrap, f"{name}-pairs", pairs)
        until(bootstrap, f"{name}-spells", [("ann", 2), ("bo", 1)])


def a_restart_reads_only_what_it_missed_and_a_reset_starts_again(bootstrap, name, directory):
    app, keys = App(name), [str(n) for n in range(1000)]
    app.stream(f"{name}-in").group_by_key().count().to(f"{name}-out")
    create(bootstrap, name, **{"in": 1, "out": 1})
    restored, counts = [], Counter()
    for place, sent in ("a", keys), ("b", keys[:10]), ("a", keys[:1]):
        with ThreadedWorker(app, bootstrap, state_dir=directory / place) as worker:
            restored.append(worker.until_running().tasks[0].restored)
            send(bootstrap, f"{name}-in", [(key, 0) for key in sent])
            counts.update(sent)
            until(bootstrap, f"{name}-out", counts)
    assert restored[0] == 0
    assert 10 <= restored[2] < 30 < 1000 <= restored[1]
    ask(bootstrap, reset, name, state_dir=directory / "b")
    send(bootstrap, f"{name}-out", [(key, 0) for key in keys])
    with ThreadedWorker(app, bootstrap, state_dir=directory / "a"):
        until(bootstrap, f"{name}-out", counts)


def results_are_exact_through_kills(bootstrap, name, directory, other_faults=()):
    create(bootstrap, name, source=2)
    numbers = itertools.count()
    with (
        Bank(bootstrap, directory, name, f"{name}-source") as bank,
        Producer(bootstrap) as producer,
    ):
        watch, (first, second) = Watch([bank]), bank.workers

        def feed_until_it_moves():
            """So each fault meets work in progress."""
            before = bank.count_entries()

            def feed():
                for number in itertools.islice(numbers, 20):
                    producer.send(f"{name}-source", b"w:%d" % number, partition=number % 2)
                return None if bank.count_entries() > before else "no more entries are made"

            watch.wait_out(feed, interval_s=0.1)

        def is_shared():
            info = ask(bootstrap, describe_application, name)
            return info and [worker.state for worker in info.workers] == ["running"] * 2

        wait_until(lambda: bank.check() or is_shared(), "both workers to run", 90)
        for fault in lambda: (first.kill(), first.start()), *other_faults, second.kill:
            feed_until_it_moves()
            fault()
        feed_until_it_moves()
        producer.flush()
        inputs = bank.inputs()
        watch.wait_out(lambda: bank.find_difference(inputs), interval_s=0.5)
        watch.stop(first)
