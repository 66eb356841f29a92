"""Windows on event time, their closing, and late records."""

import random

import pytest

from kafkalite.streams import (
    App,
    Hopping,
    Session,
    Sliding,
    TestDriver,
    Tumbling,
    Windowed,
)

MINUTE = Tumbling(60, grace=5)
KINDS = [MINUTE, Hopping(60, 30, grace=5), Sliding(60, grace=5), Session(60, grace=5)]


def counting(window, idle=10, **options):
    app = App("app", idle=idle)
    app.stream("in").group_by_key().windowed_by(window, **options).count("counts").to("out")
    return app


def send(driver, *seconds, key="k"):
    for second in seconds:
        driver.send("in", key, second, timestamp=round(second * 1000))


def results(driver):
    return [(w.start / 1000, w.end / 1000, count) for w, count in driver.pairs("out")]


@pytest.mark.parametrize(
    ("window", "expected"),
    [
        (Tumbling(10, grace=5), [(10, 20, 1), (20, 30, 1), (10, 20, 2)]),
        (Hopping(20, 10, grace=5), [
            (0, 20, 1), (10, 30, 1), (10, 30, 2), (20, 40, 1), (0, 20, 2), (10, 30, 3)
        ]),
        (Session(5, grace=5), [
            (12, 12, 1), (20, 20, 1), (12, 12, None), (20, 20, None), (12, 20, 3)
        ]),
    ],
)  # fmt: skip
def test_every_update(window, expected):
    driver = TestDriver(counting(window))
    send(driver, 12, 20, 16)
    assert results(driver) == expected


def test_with_caching_a_session_that_was_never_sent_gets_no_tombstone():
    driver = TestDriver(counting(Session(5, grace=5)), caching=True)
    driver.send_many(("in", "k", 0, second * 1000) for second in (12, 14, 20))
    assert results(driver) == [(12, 14, 2), (20, 20, 1)]
    driver.send_many(("in", "k", 0, second * 1000) for second in (17, 21))
    assert results(driver) == [(12, 14, None), (20, 20, None), (12, 21, 5)]


def test_a_final_result_comes_when_the_grace_is_over():
    driver = TestDriver(counting(MINUTE, emit="final"))
    send(driver, 1, 64.999, 2)
    assert results(driver) == []
    send(driver, 65, key="another")
    assert results(driver) == [(0, 60, 2)]


@pytest.mark.parametrize("window", KINDS)
@pytest.mark.parametrize("emit", ["updates", "final"])
def test_a_late_record_is_counted_and_sent_to_its_topic_even_after_a_restart(window, emit):
    driver = TestDriver(counting(window, emit=emit, late="late"))
    send(driver, 100, 500)
    assert results(driver)
    driver.restart()
    send(driver, 101)
    assert results(driver) == []
    assert [(r.key, r.value, r.timestamp) for r in driver.read("late")] == [("k", 101, 101_000)]
    assert driver.counts["late"] == 1


@pytest.mark.parametrize("window", KINDS)
def test_quiet_input_closes_each_window_once(window):
    driver = TestDriver(counting(window, emit="final"))
    send(driver, 600)
    driver.advance(4)
    assert results(driver) == []
    driver.advance(200)
    closed = results(driver)
    assert [count for _, _, count in closed] == [1] * (2 if type(window) is Hopping else 1)
    driver.restart()
    send(driver, 600)
    driver.advance(3600)
    assert (results(driver), driver.counts["late"]) == ([], 1)


def test_a_quiet_window_closes_no_sooner_than_it_would_by_the_wall_clock():
    driver = TestDriver(counting(MINUTE, emit="final"))
    send(driver, 10)
    driver.advance(54)
    send(driver, 11)
    driver.advance(53.999)
    assert results(driver) == []
    driver.advance(0.001)
    assert results(driver) == [(0, 60, 2)]


@pytest.mark.parametrize("window", KINDS)
def test_a_long_silence_does_not_make_the_next_records_of_a_replay_late(window):
    driver = TestDriver(counting(window, emit="final"))
    send(driver, 600)
    driver.advance(86_400)
    driver.read("out")
    send(driver, 1200, 1201)
    driver.advance(86_400)
    assert driver.counts["late"] == 0
    assert max(count for _, _, count in results(driver)) == 2


def test_without_idle_only_records_close_windows():
    driver = TestDriver(counting(MINUTE, idle=None, emit="final"))
    send(driver, 1)
    driver.advance(86_400)
    assert results(driver) == []


@pytest.mark.parametrize("window", KINDS)
@pytest.mark.parametrize("emit", ["updates", "final"])
def test_closed_windows_are_deleted_after_their_retention(window, emit):
    driver = TestDriver(counting(window, emit=emit, retention=1000))
    send(driver, 600)
    send(driver, 1500, key="another")
    kept = driver.store("counts").windows("k")
    assert kept
    assert driver.store("counts").get(kept[0][0]) == 1
    assert driver.store("counts").windows("k", start=601_000) == []
    send(driver, 1700, key="another")
    assert {window.key for window, _ in driver.store("counts").items()} == {"another"}


@pytest.mark.parametrize("window", KINDS)
def test_more_windows_than_fit_a_page_close_together(window):
    driver = TestDriver(counting(window, emit="final"), caching=True)
    driver.send_many(("in", f"k{n}", 1, 600_000) for n in range(2100))
    send(driver, 5000, key="last")
    windows = [window for window, _ in driver.pairs("out")]
    assert len(windows) == len(set(windows)) == 2100 * (2 if type(window) is Hopping else 1)
    assert {window.key for window, _ in driver.store("counts").items()} == {"last"}


def test_two_windowed_tables_join_on_the_window():
    app = App("app")
    a, b = (app.stream(t).group_by_key().windowed_by(MINUTE).count() for t in "ab")
    a.join(b, lambda m, n: [m, n]).to("out")
    driver = TestDriver(app, partitions={"a": 2, "b": 3})
    for topic, time in ("a", 1), ("a", 2), ("b", 60_000), ("b", 59_999):
        driver.send(topic, "k", 1, timestamp=time)
    assert driver.pairs("out") == [(Windowed("k", 0, 60_000), [2, 1])]


def bounds(window, times):
    """The windows of one key, worked out directly."""
    if isinstance(window, Hopping):
        starts = range(0, max(times) + 1, window.advance_ms)
        return [(start, start + window.size_ms) for start in starts]
    if isinstance(window, Sliding):
        size = window.size_ms
        return [pair for t in times for pair in ((t - size, t), (t + 1, t + 1 + size))]
    gap = window.gap_ms
    starts = {t for t in times if not any(t - gap <= other < t for other in times)}
    ends = {t for t in times if not any(t < other <= t + gap for other in times)}
    return list(zip(sorted(starts), sorted(ends), strict=True))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("emit", ["updates", "final"])
@pytest.mark.parametrize(
    "window",
    [
        Tumbling(0.02, grace=0.03),
        Hopping(0.02, 0.007, grace=0.03),
        Sliding(0.02, grace=0.03),
        Session(0.008, grace=0.03),
    ],
)
def test_records_within_their_grace_give_what_a_direct_computation_gives(window, emit, seed):
    rng = random.Random(seed)
    records = [(rng.choice("abc"), 100 + 3 * n - rng.randrange(30)) for n in range(80)]
    app = App("app")
    grouped = app.stream("in").group_by(lambda key, value: value[0]).windowed_by(window, emit=emit)
    merge = {"merge": lambda key, a, b: sorted(a + b)} if isinstance(window, Session) else {}
    grouped.aggregate(list, lambda key, value, so_far: sorted([*so_far, value[1]]), **merge).to(
        "out"
    )
    driver = TestDriver(app, partitions=3, caching=seed % 2)
    size = rng.choice([1, 7, 80])
    for at in range(0, len(records), size):
        driver.send_many(("in", str(t), [key, t], t) for key, t in records[at : at + size])
        driver.restart()
    driver.advance(60)

    expected = {}
    for key in "abc":
        times = sorted(time for each, time in records if each == key)
        for start, end in bounds(window, times):
            last = end - isinstance(window, Hopping)
            if inside := [time for time in times if start <= time <= last]:
                expected[Windowed(key, start, end)] = inside
    sent = driver.pairs("out")
    assert {window: times for window, times in dict(sent).items() if times} == expected
    assert emit == "updates" or len(sent) == len(expected)
    assert driver.counts["late"] == 0


def test_a_window_behind_a_filter_closes_while_other_records_flow():
    app = App("app")
    errors = app.stream("in").filter(lambda key, second: second == 1)
    errors.group_by_key().windowed_by(MINUTE, emit="final").count().to("out")
    driver = TestDriver(app)
    for second in range(1, 65):
        send(driver, second)
        driver.advance(5)
    assert results(driver) == []
    send(driver, 65)
    assert results(driver) == [(0, 60, 1)]


@pytest.mark.parametrize("is_set_by_a_step", [False, True])
def test_a_timestamp_in_microseconds_is_a_bad_record_and_makes_no_other_late(is_set_by_a_step):
    app, now = App("app", on_error="skip"), 1_800_000_000_000
    stream = app.stream("in", timestamp=None if is_set_by_a_step else lambda key, time: time)
    if is_set_by_a_step:
        stream = stream.with_timestamp(lambda key, time: time)
    stream.group_by_key().windowed_by(MINUTE).count().to("out")
    driver = TestDriver(app, now=now)
    driver.send_many(("in", "k", time, now) for time in (now, now * 1000, now + 1))
    assert [count for _, count in driver.pairs("out")] == [1, 2]
    assert (driver.counts["skipped"], driver.counts["late"]) == (1, 0)


@pytest.mark.parametrize("caching", [False, True])
@pytest.mark.parametrize("window", [MINUTE, Session(1, grace=0)])
def test_regrouped_windows_are_forgotten_once_they_close(window, caching):
    app = App("app")
    counts = app.stream("in").group_by_key().windowed_by(window).count()
    totals = counts.group_by(lambda _, n: ("all", n), name="all")
    totals.reduce(lambda a, b: a + b, lambda a, b: a - b, name="total")
    driver = TestDriver(app, caching=caching)
    for minute in range(10):
        driver.send("in", "k", 0, timestamp=minute * 60_000)
        driver.send_many(
            [("in", "k", 0, minute * 60_000 + 1), ("in", "j", 0, minute * 60_000 + 9000)]
        )
    assert driver.store("total").get("all") == 30
    assert len(driver._running[0].stores["all-members", 0].values) <= 2


def test_windows_can_be_regrouped_after_a_foreign_key_join():
    app = App("app")
    counts = app.stream("in").group_by_key().windowed_by(MINUTE).count()
    named = counts.join(app.table("names"), lambda _, name: name, on=lambda window, _: window.key)
    named.group_by(lambda _, name: (name, 1)).count("sizes")
    driver = TestDriver(app)
    driver.send("in", "k", 0)
    for name in "ann", "bo":
        driver.send("names", "k", name)
    assert dict(driver.store("sizes").items()) == {"ann": 0, "bo": 1}
