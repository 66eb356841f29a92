"""Internal names outlive added steps, and a change that would misread state is refused."""

import pytest

from kafkalite.client import BYTES, JSON
from kafkalite.streams import App, StreamsError, TestDriver, Tumbling


def counting(before=lambda s: s, window=None, emit="final", name=None, topic="in", key=None):
    app = App("app")
    stream = before(app.stream(topic))
    grouped = stream.group_by(lambda key, value: value, key=key)
    grouped.windowed_by(window or Tumbling(60, grace=0), emit=emit).count(name).to("out")
    return app


def names(app):
    described = app.topology().describe()
    changelogs = [store["changelog"] for store in described["stores"].values()]
    return [*changelogs, *described["repartition_topics"]]


def test_names_come_from_the_source_and_the_kind_of_step():
    assert names(counting()) == ["app-in-count-changelog", "app-in-repartition"]
    assert names(counting(name="visits"))[0] == "app-visits-changelog"


def with_side(side):
    return lambda stream: (side(stream), stream)[1]


@pytest.mark.parametrize(
    "change",
    [
        {"before": lambda s: s.filter(lambda key, value: True)},
        {"before": lambda s: s.map_values(str).peek(lambda key, value: None)},
        {"before": lambda s: s.branch(lambda key, value: True)[0]},
        {"before": lambda s: s.merge(s._app.stream("more"))},
        {"before": with_side(lambda s: s.to_table())},
        {"before": with_side(lambda s: s.group_by_key().count("named"))},
        {"before": lambda s: s.left_join(s._app.table("t"), lambda value, row: value)},
        {"window": Tumbling(60, grace=30)},
    ],
)
def test_state_outlives_an_added_step(change):
    driver = TestDriver(counting(), partitions=2)
    driver.send("in", "k", "x")
    assert set(names(counting())) <= set(names(counting(**change)))
    driver.restart(counting(**change))
    driver.send("in", "k", "x")
    driver.advance(100)
    assert [(window.key, count) for window, count in driver.pairs("out")] == [("x", 2)]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"window": Tumbling(30, grace=0)}, "the window was 60000 ms.* and is now 30000 ms"),
        ({"emit": "updates"}, "the form of the state was final results"),
        ({"name": "visits"}, "store in-count: its step was removed or renamed"),
        ({"topic": "other"}, "removed or renamed"),
        ({"key": JSON}, "the key serializer was built-in and is now JSON"),
        (
            {"before": with_side(lambda s: s.group_by(max).count().to("other"))},
            "one of several like steps with no names",
        ),
    ],
)
def test_an_incompatible_change_is_refused_with_its_reason(change, reason):
    driver = TestDriver(counting())
    driver.send("in", "k", "x")
    with pytest.raises(StreamsError, match=reason):
        driver.restart(counting(**change))
    driver.advance(100)
    assert len(driver.pairs("out")) == 1


def test_a_like_step_may_be_added_after_the_others():
    app = counting()
    driver = TestDriver(app)
    driver.send("in", "k", "x")
    app.stream("in").group_by(max).count().to("other")
    driver.restart(app)
    driver.advance(100)
    assert len(driver.pairs("out")) == 1


def test_a_table_cannot_change_the_serializer_of_its_keys():
    old, new = App("app"), App("app")
    old.table("t")
    new.table("t", key=BYTES)
    with pytest.raises(StreamsError, match="the key serializer was TEXT and is now BYTES"):
        TestDriver(old).restart(new)


def test_a_named_step_keeps_its_state_behind_an_added_like_step():
    def build(has_more):
        app = App("app")
        stream = app.stream("in")
        if has_more:
            stream.group_by(max).count().to("other")
        stream.group_by(lambda key, value: value, name="by-value").count("counts")
        return app

    driver = TestDriver(build(False), partitions=3)
    driver.send("in", "k", "x")
    driver.restart(build(True))
    driver.send("in", "k", "x")
    assert driver.store("counts").get("x") == 2


def test_rows_that_another_partitioner_may_have_placed_cannot_be_joined_later():
    app = App("app")
    counts = app.stream("in").group_by_key().count()
    driver = TestDriver(app, partitions=4)
    counts.join(app.table("t"), max)
    with pytest.raises(StreamsError, match="whichever partitions the producers of in chose"):
        driver.restart(app)
