"""Bad records, new versions, changed topics and resets."""

import pytest
import trio

from kafkalite.client import Admin, TopicPartition
from kafkalite.streams import (
    App,
    DeadLetter,
    ProcessingError,
    StreamsError,
    Tumbling,
    describe_application,
    list_applications,
    reset,
)
from tests.support.sim.streams import CHANGELOG, counting_app, staged, updates
from tests.support.sim.world import eventually


async def send_poison(stage, topic="in", partition=1):
    async with stage.world.producer() as producer:
        await producer.send(topic, b"\xc1{", key=b"k", partition=partition)


@staged
async def test_a_bad_record_stops_the_application_with_its_place_until_it_is_skipped(stage):
    await stage.create(**{"in": 2, "out": 1})
    await stage.send("in", [("k", 0)] * 2, partition=1)
    await send_poison(stage)
    error = await stage.process(counting_app()).failure()
    assert isinstance(error, ProcessingError)
    assert "topic in, partition 1, offset 2" in str(error)
    async with stage.world.admin() as admin:
        (failed,) = (await describe_application(admin, "app")).departed
        assert (failed.state, failed.error) == ("failed", str(error))
        await stage.start(counting_app(on_error="skip"))
        await stage.until("out", updates(k=2))
        assert (await admin.list_group_offsets("app"))[TopicPartition("in", 1)] == 3


@staged
async def test_a_bad_last_record_goes_to_the_dead_letters_once(stage):
    await stage.create(**{"in": 2, "out": 1})
    await send_poison(stage)
    worker = stage.process(counting_app(on_error=DeadLetter("dead")))
    for _ in range(2):
        await worker.start().until_running()
        await trio.sleep(1)
        await worker.kill()
    (letter,) = await stage.records("dead", raw=True)
    assert letter.value == b"\xc1{"
    assert {b"in", b"1", b"0"} <= {value for _, value in letter.headers}


@staged
async def test_a_bad_record_of_an_internal_topic_is_never_skipped(stage):
    await stage.create(**{"in": 1, "out": 1})
    app = App("app", on_error="skip")
    app.stream("in").repartition(name="moved").to("out")
    worker = await stage.start(app)
    await worker.stop()
    await send_poison(stage, "app-moved-repartition", 0)
    assert "topic app-moved-repartition, partition 0, offset" in str(await worker.failure())


@pytest.mark.parametrize(
    ("bad", "cause"),
    [(("k", 2000), "takes 2071 bytes, and topic out has max"), ((None, 1), "out is compacted")],
)
@staged
async def test_a_result_that_its_topic_would_refuse_is_a_bad_record(stage, bad, cause):
    def build(**options):
        app = App("app", **options)
        app.stream("in").map_values(lambda size: "x" * size).to("out")
        return app

    await stage.create(**{"in": 1})
    async with stage.world.admin() as admin:
        configs = {"max.message.bytes": "1000", "cleanup.policy": "compact"}
        await admin.create_topic("out", configs=configs)
    await stage.send("in", [("k", 900), bad, ("k", 1)])
    error = await stage.process(build()).failure()
    assert "topic in, partition 0, offset 1" in str(error)
    assert cause in str(error)
    await stage.start(build(on_error=DeadLetter("dead")))
    await stage.until("out", [("k", "x" * 900), ("k", "x")])
    await stage.until("dead", [bad])


@staged
async def test_a_version_with_one_more_filter_keeps_its_state_in_a_rolling_restart(stage):
    def build(*, filters):
        app = App("app", caching=False)
        events = app.stream("in").filter(lambda _, n: n) if filters else app.stream("in")
        events.group_by(lambda key, _: key.lower()).count().to("out")
        return app

    await stage.create(**{"in": 2, "out": 1})
    old = await stage.start(build(filters=False))
    await stage.send("in", [("K", 0), ("J", 0)])
    await stage.until("out", updates(k=1, j=1))
    await stage.start(build(filters=True), "b")
    await old.until_running(2)
    await old.stop()
    await stage.send("in", [("K", 0), ("K", 1), ("J", 1)])
    await stage.until("out", updates(k=2, j=2))


@staged
async def test_an_incompatible_change_is_refused_and_harms_no_running_worker(stage):
    await stage.create(**{"in": 1, "out": 1})
    await stage.start(counting_app())
    changed = App("app")
    changed.stream("in").group_by_key().windowed_by(Tumbling(1, grace=0)).count(name="counts")
    error = await stage.process(changed, "b").failure()
    assert isinstance(error, StreamsError)
    assert "cannot run on the state that it has" in str(error)
    assert "counts" in str(error)
    await stage.send("in", [("k", 0)])
    await stage.until("out", updates(k=1))


@staged
async def test_an_old_version_stops_when_one_with_other_tasks_starts(stage):
    await stage.create(**{"in": 1, "more": 1, "out": 1})
    old = await stage.start(counting_app())
    old.may_fail = True
    await stage.send("in", [("k", 0)])
    await stage.until("out", updates(k=1))
    larger = counting_app()
    larger.stream("more").to("out")
    await stage.start(larger, "b")
    await eventually(lambda: old.error, "it has stopped")
    assert "Another version of 'app' has started" in str(old.error)
    await stage.send("in", [("k", 0)])
    await stage.send("more", [("j", 1)])
    await stage.until("out", updates(k=2, j=1))


@staged
async def test_a_source_may_grow_only_where_no_state_is_kept_by_its_partitions(stage):
    await stage.create(**{"in": 1, "out": 1, "copies": 1})
    copier = App("copier")
    copier.stream("in").to("copies")
    await stage.start(copier, "b")
    counter = await stage.start(counting_app())
    counter.may_fail = True
    async with stage.world.admin() as admin:
        await admin.grow_topic("in", partitions=2)
    await stage.send("in", [("k", 0)], partition=1)
    await stage.until("copies", [("k", 0)])
    await eventually(lambda: counter.error, "it has stopped")
    assert "reset the application" in str(counter.error)


@staged
async def test_a_missing_source_and_an_unfit_changelog_are_named(stage):
    worker = stage.process(counting_app())
    assert "reads topic 'in', which does not exist" in str(await worker.failure())
    await stage.create(**{"in": 1, CHANGELOG: 1})
    assert "has cleanup.policy=delete" in str(await worker.failure())


@staged
async def test_a_worker_waits_for_a_broker_that_is_slow_to_hear_of_its_topics(stage, monkeypatch):
    describe, until = Admin.describe_topics, trio.current_time() + 5

    async def describe_late(self, topics):
        if "app-streams-info" in topics and trio.current_time() < until:
            return await describe(self, "unheard-of")
        return await describe(self, topics)

    await stage.create(**{"in": 1, "out": 1})
    await stage.send("in", [("k", 0)])
    monkeypatch.setattr(Admin, "describe_topics", describe_late)
    await stage.start(counting_app())
    await stage.until("out", updates(k=1))


@pytest.mark.parametrize("way_out", ["offsets", "new topic"])
@staged
async def test_lost_offsets_are_refused_rather_than_counted_again(stage, way_out):
    await stage.create(**{"in": 1, "out": 1})
    await stage.send("in", [("k", 0)])
    worker = await stage.start(counting_app())
    await stage.until("out", updates(k=1))
    await worker.stop()
    async with stage.world.admin() as admin:
        await admin.delete_group("app")
        assert "offsets of 'app' in topic 'in' have expired" in str(await worker.failure())
        if way_out == "offsets":
            await admin.alter_group_offsets("app", {TopicPartition("in", 0): 1})
        else:
            await admin.delete_topic("in")
            await stage.create(**{"in": 1})
    await stage.send("in", [("k", 0)])
    worker.start()
    await stage.until("out", updates(k=2))


@staged
async def test_a_deleted_changelog_is_refused_rather_than_taken_for_an_empty_one(stage):
    await stage.create(**{"in": 1, "out": 1})
    worker = await stage.start(counting_app())
    await worker.stop()
    async with stage.world.admin() as admin:
        await admin.delete_topic(CHANGELOG)
        assert f"{CHANGELOG!r} has been deleted" in str(await worker.failure())
        await admin.create_topic(CHANGELOG, configs={"cleanup.policy": "compact"})
        assert f"{CHANGELOG!r} has been deleted" in str(await worker.failure())


@pytest.mark.parametrize(
    ("topic", "complaint"), [(CHANGELOG, "has been deleted"), ("in", "which does not exist")]
)
@staged
async def test_a_topic_that_is_deleted_under_a_worker_stops_it(stage, topic, complaint):
    await stage.create(**{"in": 1, "out": 1})
    worker = await stage.start(counting_app())
    worker.may_fail = True
    await stage.send("in", [("k", 0)])
    await stage.until("out", updates(k=1))
    async with stage.world.admin() as admin:
        await admin.delete_topic(topic)
        if topic != "in":
            await stage.send("in", [("k", 0)])
        assert complaint in str(await eventually(lambda: worker.error, "it has stopped", 30))
        assert topic not in await admin.list_topics()
    assert await stage.pairs("out") == updates(k=1)


@pytest.mark.parametrize("ids", [("shop", "shop-eu"), ("shop-eu", "shop")])
@staged
async def test_two_applications_never_share_an_internal_topic(stage, ids):
    await stage.create(**{"in": 1})
    first, second = apps = [App(each) for each in ids]
    for app in apps:
        app.stream("in").group_by_key().count(name="eu-sums" if app.id == "shop" else "sums")
    await stage.start(first)
    error = await stage.process(second, "b").failure()
    assert f"'shop-eu-sums-changelog', which belongs to the application {first.id!r}" in str(error)


@staged
async def test_an_aggregate_may_be_larger_than_an_ordinary_record(stage):
    await stage.create(**{"in": 1, "out": 1})
    app = App("app")
    texts = app.stream("in").group_by_key().aggregate(str, lambda _, n, text: text + "x" * n)
    texts.to_stream().map_values(len).to("out")
    for times, name in enumerate("ab", 1):
        worker = await stage.start(app, name)
        await stage.send("in", [("k", 1_000_000)])
        await stage.until("out", {"k": times * 1_000_000})
        await worker.stop()


@staged
async def test_a_worker_that_is_starting_stops_at_once(stage):
    stage.world.machines[1].pause()
    worker = stage.process(counting_app()).start()
    await trio.sleep(1)
    with trio.fail_after(1):
        await worker.stop()
    assert (worker.error, worker.status.state) == (None, "stopped")


@staged
async def test_latest_passes_over_old_events_but_not_old_rows(stage):
    await stage.create(**{"in": 1, "table": 1, "out": 1})
    await stage.send("table", [("k", "row")])
    await stage.send("in", [("k", "old")])
    app = App("app")
    app.stream("in").join(app.table("table"), lambda *both: both).to("out")
    await stage.start(app, offset_reset="latest")
    await stage.send("in", [("k", "new")])
    await stage.until("out", [("k", ["new", "row"])])


@staged
async def test_a_reset_needs_the_workers_stopped_and_starts_from_nothing(stage):
    await stage.create(**{"in": 1, "out": 1})
    await stage.send("in", [("k", 0)])
    worker = await stage.start(counting_app())
    await stage.until("out", updates(k=1))
    place = {"state_dir": worker.options["state_dir"]}
    async with stage.world.admin() as admin:
        with pytest.raises(StreamsError, match=r"while it has workers \(1 now\)"):
            await reset(admin, "app", **place)
        await worker.stop()
        planned = await reset(admin, "app", dry_run=True, **place)
        assert await list_applications(admin) == ["app"]
        assert await reset(admin, "app", **place) == planned
        assert planned.topics == [CHANGELOG, "app-streams-info"]
        assert await admin.list_topics() == ["in", "out"]
        assert not planned.directories[0].exists()
    worker.start()
    await stage.until("out", updates(k=1) * 2)
