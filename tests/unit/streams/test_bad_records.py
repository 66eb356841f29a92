"""What each policy does with a record that cannot be decoded, processed or encoded."""

import pytest

from kafkalite.client import Serializer
from kafkalite.streams import (
    App,
    DeadLetter,
    Fallback,
    ProcessingError,
    Session,
    Sliding,
    TestDriver,
    Tumbling,
)


def check(*arguments):
    if 0 in arguments:
        raise ValueError("zero")
    return 1


def grouped(window):
    def step(app, stream):
        windows = stream.group_by(lambda key, n: n).windowed_by(window)
        merge = {"merge": max} if isinstance(window, Session) else {}
        return windows.aggregate(lambda: 1, check, **merge)

    return step


STEPS = [
    lambda app, s: s.filter(check),
    lambda app, s: s.peek(check),
    lambda app, s: s.map_values(check),
    lambda app, s: s.map(lambda k, n: (k, n) if n else "no pair"),
    lambda app, s: s.flat_map_values(lambda n: (check(n) for _ in "x")),
    lambda app, s: s.map_values(lambda n: next(iter([1] * n))),
    lambda app, s: s.map_values(lambda n: n or object()),
    lambda app, s: s.with_timestamp(lambda k, n: n or "noon"),
    lambda app, s: s.branch(check)[0],
    lambda app, s: s.group_by_key().aggregate(lambda: 1, check),
    lambda app, s: s.group_by(lambda k, n: n or object()).count(),
    grouped(Tumbling(1, grace=0)),
    grouped(Sliding(1, grace=0)),
    grouped(Session(1, grace=0)),
    lambda app, s: s.left_join(app.table("t"), check),
    lambda app, s: s.left_join(
        app.global_table("t"), lambda a, b: a, on=lambda k, n: "k" if n else 0
    ),
    lambda app, s: s.left_join(app.stream("t"), check, within=1, grace=0, eager=True),
    lambda app, s: s.process(lambda k, n, context: context.forward(check(n))),
]


def run(step, policy, numbers):
    app = App("app", on_error=policy)
    step(app, app.stream("in")).to("out")
    driver = TestDriver(app)
    driver.send_many(("in", f"k{at}", n, 5) for at, n in enumerate(numbers))
    return driver


@pytest.mark.parametrize("step", STEPS)
def test_by_default_an_exception_stops_the_application_and_names_the_record(step):
    with pytest.raises(ProcessingError, match=r"topic \S+, partition 0, offset 2, in step"):
        run(step, "fail", [1, 2, 0, 3])


@pytest.mark.parametrize("step", STEPS)
def test_a_skipped_record_costs_its_neighbours_nothing_even_as_the_last_one(step):
    driver = run(step, "skip", [0, 1, 2, 0, 3, 0])
    assert (len(driver.read("out")), driver.counts["skipped"]) == (3, 3)
    driver.restart()
    assert (driver.read("out"), driver.counts["skipped"]) == ([], 3)


def test_a_dead_letter_is_the_record_as_it_was_read_with_its_cause():
    app = App("app", on_error=DeadLetter("dead"))
    app.stream("in").to("out")
    driver = TestDriver(app)
    driver.send("in", "k", 1)
    driver.send_bytes("in", b"k", b"{oops", headers=[("trace", b"7")])
    [letter] = driver.read_bytes("dead")
    headers = {name.removeprefix("__streams.errors."): value for name, value in letter.headers}
    assert (letter.key, letter.value) == (b"k", b"{oops")
    assert headers.pop("message")
    assert headers == {
        "trace": b"7",
        "exception": b"JSONDecodeError",
        "step": b"in-source",
        "topic": b"in",
        "partition": b"0",
        "offset": b"1",
    }


def test_a_dead_letter_from_behind_a_repartition_topic_is_text_and_json():
    driver = run(
        lambda app, s: s.group_by(lambda k, n: k).aggregate(int, check), DeadLetter("dead"), [0]
    )
    assert [(r.key, r.value) for r in driver.read_bytes("dead")] == [(b"k0", b"0")]


def test_a_handler_can_report_or_stop():
    def handle(failure):
        if failure.stage == "decode":
            raise failure.error
        return [("log", None, f"{failure.record.offset}: {failure.error}".encode())]

    driver = run(STEPS[0], handle, [1, 0])
    assert [record.value for record in driver.read_bytes("log")] == [b"1: zero"]
    with pytest.raises(ProcessingError, match="could not decode"):
        driver.send_bytes("in", b"\xff", b"1")


def test_a_fallback_is_reported_and_yet_used():
    def invert(n):
        raise Fallback("unknown", ZeroDivisionError())

    driver = run(lambda app, s: s.map_values(invert), "skip", [0])
    assert (driver.pairs("out"), driver.counts["skipped"]) == ([("k0", "unknown")], 1)


def test_no_policy_skips_a_bad_record_of_an_internal_topic():
    broken = Serializer(lambda n: b"?", int)
    with pytest.raises(ProcessingError, match="could not decode topic app-in-repartition"):
        run(lambda app, s: s.serialized(value=broken).repartition(), "skip", [1])


@pytest.mark.parametrize("caching", [False, True])
def test_an_aggregate_that_fails_halfway_keeps_none_of_that_record(caching):
    def add(key, n, totals):
        totals["count"] += 1
        totals["sum"] += 1 / n
        return totals

    app = App("app", on_error="skip")
    app.stream("in").group_by_key().aggregate(lambda: {"count": 0, "sum": 0}, add, name="totals")
    driver = TestDriver(app, caching=caching)
    driver.send_many(("in", "k", n, 0) for n in (1, 1, 0, 1))
    assert driver.store("totals").get("k") == {"count": 3, "sum": 3}


def test_a_row_whose_function_fails_is_absent_from_the_table():
    app = App("app", on_error="skip")
    inverses = app.table("in").map_values(lambda n: 1 / n)
    inverses.group_by(lambda key, x: ("all", x)).count("rows")
    driver = TestDriver(app)
    for n, rows in (1, 1), (0, 0), (2, 1):
        driver.send("in", "k", n)
        assert driver.store("rows").get("all") == rows
    assert driver.counts["skipped"] == 1


def test_mended_code_goes_on_from_the_last_commit():
    def counting(function):
        app = App("app")
        app.stream("in").group_by_key().count("counts").map_values(function).to("out")
        return app

    driver = TestDriver(counting(lambda n: 1 / (n - 3)), caching=True)
    driver.send("in", "k", 1)
    with pytest.raises(ProcessingError):
        driver.send_many([("in", "k", 1, 0)] * 2)
    assert driver.store("counts").get("k") == 1
    driver.restart(counting(str))
    assert driver.pairs("out") == [("k", -0.5), ("k", "3")]
