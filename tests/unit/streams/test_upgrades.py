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


def by_city(spell=str, wanted=lambda name, city: True, between=lambda table, app: table):
    app = App("app")
    people = between(app.table("people").filter(wanted).map_values(spell), app)
    people.group_by(lambda name, city: (city, 1)).count("sizes")
    return app


@pytest.mark.parametrize(
    "between",
    [
        lambda table, app: table,
        lambda table, app: table.materialize("copy"),
        lambda table, app: table.left_join(app.table("other"), lambda city, _: city),
    ],
)
@pytest.mark.parametrize(
    ("change", "sizes"),
    [
        ({"spell": str.upper}, {"oslo": 0, "ROME": 1}),
        ({"wanted": lambda name, city: city != "oslo"}, {"oslo": 0, "rome": 1}),
        ({"wanted": lambda name, city: False}, {"oslo": 0}),
    ],
)
def test_a_row_leaves_the_group_that_the_old_code_put_it_in(change, sizes, between):
    driver = TestDriver(by_city(between=between), partitions=2)
    driver.send("people", "ann", "oslo")
    driver.send("people", "bo", "oslo")
    driver.restart(by_city(between=between, **change))
    driver.send("people", "ann", "rome")
    driver.send("people", "bo", None)
    assert dict(driver.store("sizes").items()) == sizes


def test_a_joined_row_leaves_its_group_though_its_partner_is_now_filtered_out():
    def joined(is_wanted):
        def between(table, app):
            return table.join(app.table("jobs").filter(lambda *_: is_wanted), lambda city, _: city)

        return by_city(between=between)

    driver = TestDriver(joined(True))
    driver.send("people", "ann", "oslo")
    driver.send("jobs", "ann", "cook")
    driver.restart(joined(False))
    driver.send("people", "ann", None)
    assert driver.store("sizes").get("oslo") == 0


def test_a_new_regrouping_subtracts_no_row_that_it_never_added():
    app = App("app")
    app.table("people")
    driver = TestDriver(app)
    driver.send("people", "ann", "oslo")
    driver.restart(by_city())
    driver.send("people", "bo", "oslo")
    driver.send("people", "ann", None)
    assert driver.store("sizes").get("oslo") == 1
