"""Workers on a real cluster."""

from collections import Counter

from kafkalite.streams import App, Tumbling
from tests.support.stream_workers import TEXT_AND_JSON, ThreadedWorker, until_table


def revenue_app():
    app = App("revenue", idle=0.5)
    orders = app.stream("orders").select_key(lambda _, order: order["customer"])
    (
        orders.join(app.table("customers"), lambda order, region: (region, order["amount"]))
        .group_by(lambda _, sale: sale[0])
        .windowed_by(Tumbling(1, grace=0), emit="final")
        .aggregate(int, lambda _, sale, total: total + sale[1], name="totals")
        .to_stream()
        .map(lambda window, total: (f"{window.key}@{window.start}", total))
        .to("revenue")
    )
    return app


def test_a_join_and_a_window_give_final_results_once_input_goes_quiet(kafka):
    for topic, partitions in ("orders", 2), ("customers", 3), ("revenue", 1):
        kafka.create_topic(topic, partitions=partitions)
    regions = {f"c{n}": f"r{n % 3}" for n in range(10)}
    kafka.seed("customers", regions, timestamps=[1] * 10, **TEXT_AND_JSON)
    orders = [(f"o{n}", {"customer": f"c{n % 10}", "amount": n}) for n in range(500)]
    kafka.seed("orders", orders, timestamps=range(1000, 6000, 10), **TEXT_AND_JSON)
    expected = Counter()
    for n in range(500):
        expected[f"r{n % 10 % 3}@{1000 + n // 100 * 1000}"] += n
    with ThreadedWorker(revenue_app(), kafka.bootstrap_servers) as worker:
        worker.until_running()
        until_table(kafka, "revenue", expected)
    assert len(kafka.read("revenue")) == len(expected)
