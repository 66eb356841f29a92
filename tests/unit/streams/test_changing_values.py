"""Functions that change the values that they are given."""

from operator import add, sub

import pytest

from kafkalite.streams import App, Hopping, Sliding, TestDriver


def add_into_the_value(so_far, value):
    value["n"] += so_far["n"]
    return value


@pytest.mark.parametrize("how", ["join", "left_join", "outer_join"])
def test_a_joiner_of_tables_may_change_both_rows(how):
    def total(left, right):
        left = left or {}
        left["total"] = left.pop("n", 0) + (right or {}).pop("n", 0)
        return left

    app = App("app")
    joined = getattr(app.table("left"), how)(app.table("right"), total)
    joined.group_by(lambda _, row: ("all", row["total"])).reduce(add, sub, name="sum")
    driver = TestDriver(app)
    for topic, n in ("left", 1), ("right", 10), ("right", 20), ("left", 2):
        driver.send(topic, "k", {"n": n})
    assert driver.store("sum").get("all") == 22


@pytest.mark.parametrize("caching", [False, True])
@pytest.mark.parametrize("window", [Hopping(3, 1, grace=0), Sliding(3, grace=0)])
def test_overlapping_windows_do_not_share_a_value(window, caching):
    app = App("app")
    windows = app.stream("in").group_by_key().windowed_by(window, retention=60)
    windows.reduce(add_into_the_value, name="sums")
    driver, times = TestDriver(app, caching=caching), [5100, 5200, 6500, 7500]
    driver.send_many(("in", "k", {"n": 1}, time) for time in times)
    sums = driver.store("sums").windows("k")
    assert len(sums) > 3
    assert [row["n"] for _, row in sums] == [
        sum(each.start <= time <= each.end for time in times) for each, _ in sums
    ]


def test_a_skipped_record_does_not_undo_those_whose_values_were_changed():
    app = App("app", on_error="skip")
    grouped = app.stream("in").group_by_key()
    grouped.aggregate(int, lambda _, value, total: total + value.pop("n")).to("out")
    driver = TestDriver(app, caching=True)
    driver.send_many(("in", "k", value, 0) for value in ({"n": 1}, {"n": 2}, {}, {"n": 4}))
    assert driver.pairs("out") == [("k", 7)]
