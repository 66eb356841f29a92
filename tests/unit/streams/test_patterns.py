"""Sources that name their topics by a pattern."""

import re

import pytest

from kafkalite.streams import App, DeadLetter, ProcessingError, StreamsError, TestDriver

ORDERS = re.compile(r"orders-\w+")


def test_new_topics_add_to_the_same_state_whatever_their_partitions():
    app = App("orders")  # Its internal topics match too.
    app.stream(re.compile("orders-.*")).group_by_key().count().to("out")
    driver = TestDriver(app, partitions={"orders-eu": 3})
    driver.send("orders-eu", "k", 0, partition=2)
    driver.send("orders-us", "k", 0)
    driver.send_bytes("old-orders-us", b"k", b"0")
    driver.restart()
    driver.send("orders-asia", "k", 0)
    assert driver.pairs("out") == [("k", 1), ("k", 2), ("k", 3)]
    assert driver.store("orders-pattern-count").get("k") == 3


def test_a_pattern_is_joined_with_a_table():
    app = App("app")
    app.stream(ORDERS).join(app.table("names"), lambda n, name: [n, name]).to("out")
    driver = TestDriver(app, partitions=4)
    driver.send("names", "k", "Kim")
    for partition in range(4):
        driver.send(f"orders-{partition}", "k", partition, partition=partition)
    assert driver.pairs("out") == [("k", [n, "Kim"]) for n in range(4)]


@pytest.mark.parametrize(
    ("options", "more", "cause"),
    [
        ({}, lambda app: app.stream("in").to("orders-x"), "which this application writes"),
        ({"on_error": DeadLetter("orders-x")}, id, "which this application writes"),
        ({}, lambda app: app.table("orders-x"), "reads too"),
        ({}, lambda app: app.stream(re.compile(".*-eu")), "reads too"),
        ({}, lambda app: app.stream(re.compile("orders")), "give the pattern a name"),
        ({"on_error": lambda failure: [("orders-x", None, None)]}, id, "on_error writes"),
    ],
)
def test_a_match_with_the_applications_other_topics_is_refused(options, more, cause):
    app = App("app", **options)
    app.stream(ORDERS).to("out")
    more(app)
    with pytest.raises(StreamsError, match=cause):
        TestDriver(app).send_bytes("orders-eu", b"k", b"{")


def test_a_sink_cannot_choose_a_topic_that_would_match():
    app = App("app")
    app.stream(ORDERS).to(lambda key, value: "orders-new")
    with pytest.raises(ProcessingError, match="the application reads orders-new"):
        TestDriver(app).send("orders-eu", "k", 0)
