"""Tables that keep their earlier rows."""

import random

import pytest

from kafkalite.streams import App, StreamsError, TestDriver


def joining(**options):
    app = App("app")
    rates = app.table("rates", name="rates", **options)
    app.stream("payments").left_join(rates, lambda _, rate: [rate]).to("out")
    rates.group_by(lambda key, rate: ("all", 1)).count(name="rows")
    return app


@pytest.mark.parametrize("seed", range(3))
def test_joins_and_lookups_agree_with_a_list_of_all_versions(seed):
    rng, history = random.Random(seed), seed * 15
    driver, versions, latest, late = TestDriver(joining(history=history / 1000)), {}, 0, 0

    def expected(key, time):
        times = [t for k, t in versions if k == key]
        held = max((t for t in times if t <= time), default=None)
        is_known = time >= latest - history or held == max(times, default=None)
        return versions.get((key, held)) if is_known else None

    for now in range(60, 180):
        key, time = rng.choice("abc"), now - rng.choice([0, 0, rng.randrange(50)])
        driver.send("rates", key, rate := rng.choice([None, now, now]), timestamp=time)
        if time < latest - history:
            late += 1
        else:
            versions[key, time], latest = rate, max(latest, time)
        if now % 40 == 0:
            driver.restart()
        key, time = rng.choice("abc"), now - rng.randrange(50)
        driver.send("payments", key, 0, timestamp=time)
        assert driver.pairs("out") == [(key, [expected(key, time)])]
        assert driver.store("rates").get_as_of(key, time) == expected(key, time)
        rows = {key: rate for key in "abc" if (rate := expected(key, now))}
        assert dict(driver.store("rates").items()) == rows
        assert (driver.store("rows").get("all") or 0) == len(rows)
    assert driver.counts["late"] == late


def test_nothing_is_kept_of_what_the_history_has_passed():
    driver = TestDriver(joining(history=1))
    driver.send_many(("rates", str(n % 700), n if n < 1400 else None, n) for n in range(2100))
    driver.send("rates", "last", 1, timestamp=10_000)
    assert sorted(driver._running[0].stores["rates", 0].values) == [b"m", b"rlast"]


def test_what_a_history_does_not_go_with():
    with pytest.raises(ValueError, match="not both"):
        joining(history=1, ttl=1)
    driver = TestDriver(joining())
    with pytest.raises(TypeError, match="no history"):
        driver.store("rates").get_as_of("k", 0)
    with pytest.raises(StreamsError, match="is now versioned"):
        driver.restart(joining(history=1))
