"""Versioned tables in real workers."""

import trio

from kafkalite.streams import App
from tests.support.sim.streams import staged


def joining(history):
    app = App("app")
    rates = app.table("rates", name="rates", history=history)
    payments = app.stream("payments").select_key(lambda key, _: key.lower())
    payments.left_join(rates, lambda n, rate: [n, rate]).to("out")
    return app


@staged
async def test_another_worker_restores_the_history(stage):
    await stage.create(rates=1, payments=1, out=1)
    for time, rate in [(100, 1), (300, None), (400, 4), (200, 2)]:
        await stage.send("rates", [("k", rate)], timestamp=time)
    first = await stage.start(joining(60))
    await trio.sleep(3)
    await first.kill()
    second = await stage.start(joining(60), "b")
    expected = {450: 4, 50: None, 250: 2, 150: 1, 350: None}
    for time in expected:
        await stage.send("payments", [("K", time)], timestamp=time)
    await stage.until("out", [("k", list(pair)) for pair in expected.items()])
    store = second.worker.store("rates")
    assert {time: store.get_as_of("k", time) for time in expected} == expected


@staged
async def test_a_replay_that_is_far_longer_than_the_history_meets_every_row(stage):
    await stage.create(rates=2, payments=2, out=1)
    for n in range(8):
        await stage.send("rates", [("k", n)], timestamp=n * 10_000)
        await stage.send("payments", [("K", n)], timestamp=n * 10_000 + 1, partition=n % 2)
    await stage.start(joining(1))
    await stage.until("out", [("k", [n, n]) for n in range(8)])
