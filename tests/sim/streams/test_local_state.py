"""A worker's own files, when they cannot be written or belong to an earlier application."""

from kafkalite.client import JSON, TEXT
from kafkalite.streams import App, StreamsError
from kafkalite.streams._runtime import disk, reset
from tests.support.sim.streams import counting_app, staged


@staged
async def test_a_global_table_from_before_a_reset_is_read_anew(stage, tmp_path):
    def build(value):
        app = App("app")
        app.stream("in").join(app.global_table("names", value=value), lambda _, n: n).to("out")
        return app

    await stage.create(**{"in": 1, "names": 1, "out": 1})
    await stage.send("names", [("k", 7)])
    await stage.send("in", [("k", 0)])
    worker = await stage.start(build(TEXT))
    await stage.until("out", [("k", "7")])
    await worker.stop()
    async with stage.world.admin() as admin:
        await reset(admin, "app", state_dir=tmp_path)  # as on another machine
    await stage.start(build(JSON))
    await stage.until("out", [("k", "7"), ("k", 7)], within=5)


@staged
async def test_a_full_disk_stops_the_worker_and_loses_nothing(stage, monkeypatch):
    await stage.create(**{"in": 1, "out": 1})
    keys = [f"{n:0500}" for n in range(200)]
    await stage.send("in", [(key, 0) for key in keys])
    worker = stage.process(counting_app())
    with monkeypatch.context() as patch:
        patch.setattr(disk, "_SETUP", disk._SETUP + "PRAGMA max_page_count = 8;")
        error = await worker.failure()
    assert isinstance(error, StreamsError)
    assert "disk is full" in str(error)
    await stage.send("in", [(key, 0) for key in keys])
    worker.start()
    await stage.until("out", dict.fromkeys(keys, 2))
