"""The stateful step with its timers, and the async step."""

import asyncio
from collections import Counter

import pytest
import trio

from kafkalite.streams import App, ProcessingError, TestDriver


def silence_alarm(clock):
    """Tells of each key that has been silent for a minute."""

    def hear(key, value, context):
        if context.state is not None:
            context.cancel_timer(context.state, clock)
        context.state = (context.timestamp if clock == "event" else context.now) + 60_000
        context.set_timer(context.state, clock)

    def ring(key, context):
        context.state = None
        context.forward("silent")

    app = App("app")
    app.stream("in").process(hear, on_timer=ring, name="heard").to("out")
    return TestDriver(app)


def rings(driver):
    return [(record.key, record.timestamp) for record in driver.read("out")]


def test_timers_on_event_time_fire_in_order_and_outlive_a_restart():
    driver = silence_alarm("event")
    driver.send_many([("in", "b", 0, 0), ("in", "a", 0, 1000), ("in", "c", 0, 2000)])
    driver.send("in", "b", 0, timestamp=59_999)
    driver.restart()
    driver.send("in", "c", 0, timestamp=62_000)
    assert rings(driver) == [("a", 61_000), ("c", 62_000)]
    assert dict(driver.store("heard").items()) == {"b": 119_999, "c": 122_000}
    driver.advance(60)
    assert rings(driver) == [("b", 119_999), ("c", 122_000)]


def test_timers_on_the_wall_clock_take_no_notice_of_timestamps():
    driver = silence_alarm("wall")
    driver.send("in", "a", 0, timestamp=0)
    driver.advance(59)
    driver.send("in", "b", 0, timestamp=10**9)
    assert rings(driver) == []
    driver.advance(1)
    assert rings(driver) == [("a", 60_000)]


def test_many_timers_fire_once_each():
    driver = silence_alarm("event")
    driver.send_many(("in", f"k{n}", 0, n) for n in range(2500))
    driver.restart()
    driver.advance(100)
    assert rings(driver) == [(f"k{n}", 60_000 + n) for n in range(2500)]


def test_a_timer_can_repeat_but_not_at_the_same_time():
    def start(key, period, context):
        context.state = period
        context.set_timer(context.now + 1000, "wall")

    def tick(key, context):
        context.forward(context.timestamp)
        context.set_timer(context.timestamp + context.state, "wall")

    app = App("app")
    app.stream("in").process(start, on_timer=tick).to("out")
    driver = TestDriver(app)
    driver.send("in", "k", 1000)
    driver.advance(3)
    assert driver.pairs("out") == [("k", 1000), ("k", 2000), ("k", 3000)]
    driver.send("in", "k", 0)
    with pytest.raises(ProcessingError, match="for a later time"):
        driver.advance(1)


def test_a_call_that_fails_leaves_no_trace():
    def collect(key, n, context):
        context.state = context.state or []
        context.state.append(n)
        context.forward(n)
        context.set_timer(n)
        assert n != 2

    app = App("app", on_error="skip")
    numbers = app.stream("in").select_key(lambda key, n: "all")
    numbers.process(collect, on_timer=lambda k, c: c.forward(-c.timestamp), name="seen").to("out")
    driver = TestDriver(app, partitions=3)
    driver.send_many(("in", str(n), n, n - 1) for n in (1, 2, 3))
    driver.advance(10)
    assert [n for _, n in driver.pairs("out")] == [1, -1, 3, -3]
    assert driver.store("seen").get("all") == [1, 3]


@pytest.mark.parametrize("library", [trio, asyncio])
def test_async_calls_overlap_up_to_the_limit_and_keep_their_order(library):
    running, peaks, started = Counter(), [], []

    async def slow(key, n):
        running[key] += 1
        peaks.append((running.total(), running[key]))
        started.append((key, n))
        while len(peaks) < 4:
            await library.sleep(0)
        for _ in range(n * 7 % 5):
            await library.sleep(0)
        running[key] -= 1
        return -n

    app = App("app")
    app.stream("in").map_values_async(slow, concurrency=4, library=library.__name__).to("out")
    driver, records = TestDriver(app), [(f"k{n % 6}", n) for n in range(100)]
    driver.send_many(("in", key, n, 0) for key, n in records)
    assert driver.pairs("out") == [(key, -n) for key, n in records]
    assert tuple(map(max, zip(*peaks, strict=True))) == (4, 1)
    assert sorted(started, key=lambda call: call[0]) == sorted(records)


async def invert(key, n):
    await trio.lowlevel.checkpoint()
    return 1 / n


async def test_async_steps_can_follow_each_other_and_an_aggregate_in_an_async_test():
    app = App("app", on_error="skip")
    sums = app.stream("in").map_values_async(invert).group_by_key().reduce(float.__add__)
    sums.to_stream().map_values_async(invert).to("out")
    driver = TestDriver(app, caching=True)
    driver.send_many(("in", "k", n, 0) for n in (4, 0, 4))
    assert driver.pairs("out") == [("k", 2)]
    assert driver.counts["skipped"] == 1


def test_an_async_failure_names_its_record():
    app = App("app")
    app.stream("in").map_values_async(invert).to("out")
    with pytest.raises(ProcessingError, match=r"offset 2.*ZeroDivisionError"):
        TestDriver(app).send_many(("in", f"k{n}", n, 0) for n in (2, 1, 0, 3))


def test_an_async_step_does_not_let_a_table_run_ahead():
    app = App("app")
    app.stream("in").map_values_async(invert).join(app.table("t"), lambda n, row: row).to("out")
    driver = TestDriver(app)
    driver.send_many([("t", "k", "old", 0), ("in", "k", 1, 1), ("t", "k", "new", 2)])
    assert driver.pairs("out") == [("k", "old")]
