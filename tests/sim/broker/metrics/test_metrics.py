"""The metrics and health checks of simulated brokers, read as Prometheus would read them."""

import re
from contextlib import suppress

import trio

from kafkalite.broker.metrics import endpoints, lag
from kafkalite.client import TopicPartition
from kafkalite.protocol.errors import ErrorCode
from tests.support.generated_docs import DOCS
from tests.support.sim import wire
from tests.support.sim.metrics import ON, OwnAddress, connect, get, scrape
from tests.support.sim.scenes import T0, read, scenario, until_isr, write
from tests.support.sim.world import eventually, simulate


async def commit(world, offsets):
    async with world.admin() as admin:
        for group, offset in offsets.items():
            await admin.alter_group_offsets(group, {T0: offset})


async def readiness(world, machine):
    status, text = await get(world, machine, "/health/ready")
    assert status == (200 if text == "ready\n" else 503)
    return text.strip()


@scenario(**ON)
async def test_requests_are_counted_with_their_bytes_and_errors(world, one, two, *_):
    await world.settle()
    for acks in (1, -1):
        assert await wire.produce_once(world, one, b"x" * 5000, acks) == ErrorCode.NONE
    assert await wire.produce_once(world, two, b"x") == ErrorCode.NOT_LEADER_OR_FOLLOWER
    await read(world)
    leader, follower = await scrape(world, one), await scrape(world, two)
    assert leader["requests_total", "Produce"] == 2
    assert leader["request_duration_seconds_count", "Produce"] == 2
    assert 10_000 < leader["request_bytes_total", "Produce"] < 10_500
    assert 10_000 < leader["response_bytes_total", "Fetch"] < 11_000
    assert follower["request_errors_total", "Produce", "NOT_LEADER_OR_FOLLOWER"] == 1
    assert not any(key[:2] == ("request_errors_total", "Produce") for key in leader)


@scenario(**ON)
async def test_the_latency_of_a_produce_includes_its_wait_for_the_replicas(world, one, two, *_):
    await write(world, b"first")
    two.pause()
    assert await wire.produce_once(world, one, b"x") == ErrorCode.REQUEST_TIMED_OUT
    found = await scrape(world, one)
    assert 1 <= found["request_duration_seconds_sum", "Produce"] < 1.1
    assert found["request_errors_total", "Produce", "REQUEST_TIMED_OUT"] == 1


@scenario(replicas=(1, 2), **ON)
async def test_partitions_and_the_controller_are_followed_through_an_outage(world, one, two, three):
    async def gauges(machine, *names):
        found = await scrape(world, machine)
        return [found[name] for name in names]

    isr = "under_replicated_partitions", "under_min_isr_partitions"
    isr += "isr_shrinks_total", "isr_expands_total"
    assert await gauges(one, *isr, "leaders", "controller") == [0, 0, 0, 0, 1, 0]
    await two.kill()
    assert await gauges(one, *isr, "live_brokers") == [1, 1, 1, 0, 2]
    two.start()
    await world.settle()
    assert await gauges(one, *isr) == [0, 0, 1, 1]
    assert await gauges(three, "offline_partitions", "controller") == [0, 1]
    await two.kill()
    await one.kill()
    assert await gauges(three, "offline_partitions") == [1]


@scenario(replicas=(1, 2), **ON)
async def test_a_replica_that_is_being_added_is_not_missed(world, one, two, three):
    await write(world, b"x")
    async with world.admin() as admin:
        await admin.alter_configs("topic", "t", {"leader.replication.throttled.replicas": "*"})
        await admin.alter_configs("broker", "", {"leader.replication.throttled.rate": 0})
        await admin.reassign_partitions({T0: [1, 2, 3]})
    assert (await scrape(world, one))["under_replicated_partitions"] == 0
    assert (world.state("t").isr, world.state("t").adding) == ((1, 2), (3,))
    await two.kill()
    assert (await scrape(world, one))["under_replicated_partitions"] == 1


@scenario(**ON)
async def test_lag_is_reported_by_the_coordinator_wherever_the_leader_is(world, one, *others):
    await write(world, *[b"x"] * 10)
    groups = {f"group-{number}": number for number in range(8)} | {'a"\n\\b': 9}
    await commit(world, groups)
    scrapes = [await scrape(world, machine) for machine in (one, *others)]
    lags = [{k[1]: v for k, v in each.items() if k[0] == "group_lag"} for each in scrapes]
    assert all(lags)
    assert lags[0] | lags[1] | lags[2] == {group: 10 - offset for group, offset in groups.items()}
    one.pause()
    found = await scrape(world, others[0])
    assert found["group_lag_unknown"] == len(lags[1])
    assert not any(key[0] == "group_lag" for key in found)


@scenario(**ON)
async def test_lag_is_what_a_group_will_really_read(world, *machines):
    first = TopicPartition("two", 0)
    async with world.admin() as admin, world.producer() as producer:
        await admin.create_topic("two", partitions=2)
        for partition in [0] * 100 + [1] * 50:
            await producer.send("two", b"x", partition=partition)
        await producer.flush()
        await admin.alter_group_offsets("g", {first: 10})
        await admin.delete_records(first, before=92)
    found = [(await scrape(world, machine)).get(("group_lag", "g", "two")) for machine in machines]
    assert [each for each in found if each is not None] == [8 + 50]


@scenario(transaction_state_log_num_partitions=1, **ON)
async def test_markers_and_aborted_records_at_the_end_are_no_lag(world, *machines):
    async def lags():
        await trio.sleep(1)  # for the markers
        scrapes = [await scrape(world, machine) for machine in machines]
        return {k[1]: v for each in scrapes for k, v in each.items() if k[0] == "group_lag"}

    async with world.producer(transactional_id="a") as producer:
        async with producer.transaction():
            await producer.send("t", b"kept")
        await commit(world, {"new": 0, "done": 1})
        assert await lags() == {"new": 1, "done": 0}
        for has_neighbour, expected in (
            (False, {"new": 1, "done": 0}),
            (True, {"new": 6, "done": 5}),
        ):
            with suppress(InterruptedError):
                async with producer.transaction():
                    await (await producer.send("t", b"dropped")).wait()
                    if has_neighbour:
                        await write(world, b"plain")
                    raise InterruptedError
            assert await lags() == expected


def test_chosen_names_cannot_grow_a_scrape(monkeypatch):
    monkeypatch.setattr(lag, "MAX_SERIES", 3)

    async def script(world):
        machine = world.machines[1]
        await write(world, *[b"x"] * 10)
        await commit(world, {f"{'g' * 5000}{offset}": offset for offset in range(5)})
        before = await scrape(world, machine)
        lags = {key[1]: value for key, value in before.items() if key[0] == "group_lag"}
        assert (sorted(lags.values()), before["group_lag_omitted"]) == ([8, 9, 10], 2)
        assert max(map(len, lags)) < 250
        for key in range(1000, 1005):
            with await wire.connect(world, machine) as connection:
                await connection.send([b"\0\0\0\x0a" + key.to_bytes(2) + bytes(8)])
        after = await scrape(world, machine)
        assert after.keys() == before.keys()
        assert after["connections_cut_total"] == before["connections_cut_total"] + 5

    settings = {"metrics.listener": OwnAddress(), "default.replication.factor": 1}
    simulate(0, script, brokers=1, settings=settings)


@scenario(**ON)
async def test_a_restarted_broker_is_ready_only_once_it_has_caught_up(world, one, two, three):
    assert await readiness(world, two) == "ready"
    await two.stop()
    await write(world, b"missed")
    world.partition_off(two, [one])
    two.start()
    await eventually(lambda: two.broker, "it has started")
    assert await readiness(world, two) == "Replicas that are not in sync: 1 of 1."
    assert await get(world, two, "/health/live") == (200, "live\n")
    world.heal()
    await world.settle()
    assert await readiness(world, two) == "ready"


@scenario(replicas=(1, 2), min_insync_replicas=1, **ON)
async def test_a_partition_that_waits_for_another_broker_does_not_count(world, one, two, *_):
    await two.stop()
    await until_isr(world, one)
    await one.stop()
    two.start()
    await eventually(lambda: two.broker, "it has started")
    assert world.leader("t") is None
    assert await readiness(world, two) == "ready"


@scenario(**ON)
async def test_readiness_names_zookeeper_the_controller_the_disk_and_a_stop(world, one, two, three):
    two.cut_store()
    assert await readiness(world, two) == "ZooKeeper does not answer."
    world.heal()
    await two.stop()
    world.partition_off(two, [three])
    two.start()
    await trio.sleep(1)
    assert "not heard from the controller" in await readiness(world, two)
    world.heal()
    await world.settle()
    one.disk.is_full = True
    await wire.produce_once(world, one, b"x")
    assert "Its disk refuses writes" in await readiness(world, one)
    three.pause()
    two.broker.stop_requested.set()
    assert await readiness(world, two) == "It is shutting down."


@scenario(**ON)
async def test_idle_connections_and_odd_requests_do_not_keep_a_check_out(world, one, *_):
    idle = [await connect(world, one) for _ in range(endpoints.MAX_CONNECTIONS + 1)]
    with trio.fail_after(1):
        assert not await idle[0].receive()
    assert (await get(world, one, "/"))[0] == 404
    assert (await get(world, one, "/metrics", "POST"))[0] == 405
    assert (await get(world, one, "not http at all"))[0] == 400
    assert await readiness(world, one) == "ready"


@scenario(**ON)
async def test_a_stalled_loop_shows(world, one, *_):
    assert (await scrape(world, one))["loop_delay_seconds_sum"] < 0.1
    one.pause()
    await trio.sleep(2)
    one.resume()
    assert 1.8 < (await scrape(world, one))["loop_delay_seconds_sum"] < 2.2


@scenario(**ON)
async def test_the_docs_name_every_metric_and_no_other(world, one, *_):
    _, text = await get(world, one, "/metrics")
    served = set(re.findall(r"# TYPE (kafkalite_\w+)", text))
    named = re.findall(r"kafkalite_\w+", (DOCS / "operate/monitoring.md").read_text())
    assert {re.sub("_(bucket|count|sum)$", "", name) for name in named} == served
