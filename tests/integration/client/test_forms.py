"""What holds in the trio, blocking and asyncio forms alike."""

import itertools
import random
from contextlib import nullcontext

import anyio
import pytest

from kafkalite.client import (
    JSON,
    BrokerError,
    ContextSerializer,
    KafkaError,
    LookupNeeded,
    Offset,
    Receipt,
    UnavailableError,
)
from kafkalite.protocol.messages.produce import PRODUCE
from tests.support.client import PATIENCE, FaultyNetwork, numbers
from tests.support.forms import async_forms, every_form, on_forms

TOO_LARGE = bytes(2_000_000)


async def stored(form, bootstrap, topic, **options):
    async with form.Consumer(bootstrap, **options) as consumer:
        return [record async for record in consumer.read(topic)]


async def values_in(form, bootstrap, topic):
    return [record.value for record in await stored(form, bootstrap, topic)]


async def fill(form, bootstrap, topic, count):
    async with form.Producer(bootstrap) as producer:
        await producer.send_many(topic, numbers(count), partition=0)


async def take(consumer, count):
    records = []
    while len(records) < count:
        more = await consumer.poll(timeout=PATIENCE, max_records=count - len(records))
        assert more
        records += more
    return records


async def until_done(delivery):
    with anyio.fail_after(PATIENCE):
        while not delivery.done:
            await anyio.sleep(0.005)


def swallowing_produce():
    return FaultyNetwork(lambda _, key: "swallow" if key == PRODUCE.key else None).environment


@on_forms("trio", "blocking", "asyncio", "uvloop")
async def test_several_clients_side_by_side(form, bootstrap, name):
    assigned = []

    async def note(partitions):
        assigned.extend(partitions)

    async with (
        form.Admin(bootstrap) as admin,
        form.Producer(bootstrap, value_serializer=JSON) as producer,
        form.Consumer(
            bootstrap, group=name, value_serializer=JSON, offset_reset="earliest"
        ) as consumer,
    ):
        await admin.create_topic(name, partitions=1)
        delivery = await producer.send(name, {"n": 1}, key=b"k", headers={"a": b"1", "b": None})
        assert await delivery.wait() == Receipt(name, 0, 0)
        is_async = hasattr(form, "Delivery")
        await consumer.subscribe(name, on_assign=note if is_async else assigned.extend)
        async for record in consumer:
            assert (record.key, record.value) == (b"k", {"n": 1})
            assert record.headers == (("a", b"1"), ("b", None))
            break
        await consumer.commit()
        assert consumer.assignment == assigned == [(name, 0)]
        assert await admin.list_group_offsets(name) == await consumer.committed() == {(name, 0): 1}
        assert await consumer.lag() == {(name, 0): 0}
        assert all(client.connected for client in (admin, producer, consumer))
    assert not producer.connected
    with pytest.raises(RuntimeError, match="not open"):
        await producer.send(name, 1)


@every_form
async def test_many_records_in_one_call(form, bootstrap, topic):
    keys, times = numbers(300), range(2 * 10**12, 2 * 10**12 + 300)
    headers = [{"n": key} for key in keys]
    async with form.Producer(bootstrap, batch_size=500, buffer_size=1000) as producer:
        assert list(await producer.send_many(topic, [])) == []
        for bad, message in [
            ({"values": [b"a", "b"]}, "must be bytes"),
            ({"values": b"ab"}, "an item for each record"),
            ({"values": [b"a"], "headers": {"a": b"1"}}, "an item for each record"),
            ({"values": [b"a"], "keys": []}, "1 values, but 0 keys"),
            ({"values": [b"a"], "on_delivery": 1}, "must be a function"),
        ]:
            with pytest.raises((TypeError, ValueError), match=message):
                await producer.send_many(topic, **bad)
        sent = await producer.send_many(
            topic, iter(keys), keys=keys, headers=headers, timestamps=times
        )
    places = [(await delivery.wait())[1:] for delivery in sent]
    assert {
        (r.partition, r.offset): (r.key, r.value, dict(r.headers), r.timestamp)
        for r in await stored(form, bootstrap, topic)
    } == dict(zip(places, zip(keys, keys, headers, times, strict=True), strict=True))


@every_form
async def test_many_keyless_records_take_turns_as_single_ones_do(form, bootstrap, topic):
    async with form.Admin(bootstrap) as admin:
        count = len((await admin.describe_topics(topic))[0].partitions)
    values = numbers(102)
    async with form.Producer(bootstrap, keyless="round-robin", batch_size=200) as producer:
        sent = list(await producer.send_many(topic, values[:100]))
        sent += await producer.send_many(topic, values[100:])
    places = [(await delivery.wait())[1:] for delivery in sent]
    assert places == [((places[0][0] + n) % count, n // count) for n in range(102)]
    found = {(r.partition, r.offset): r.value for r in await stored(form, bootstrap, topic)}
    assert found == dict(zip(places, values, strict=True))


@every_form
async def test_a_timeout_leaves_the_record_on_its_way(form, bootstrap, topic):
    network = FaultyNetwork(lambda _, key: "lose-response" if key == PRODUCE.key else None)
    async with form.Producer(bootstrap, _environment=network.environment) as producer:
        await producer.flush(0)
        delivery = await producer.send(topic, b"x")
        for wait in delivery.wait, producer.flush:
            with pytest.raises(TimeoutError, match="no acknowledgement"):
                await wait(timeout=0.02)
            with pytest.raises(ValueError, match="at least 0"):
                await wait(timeout=-1)
        network.fault = lambda *_: None
        assert (await delivery.wait(PATIENCE)).offset == 0
    assert await values_in(form, bootstrap, topic) == [b"x"]


@every_form
async def test_a_wait_ends_only_the_default_linger(form, bootstrap, topic, monkeypatch):
    monkeypatch.setattr("kafkalite.client._producer.accumulator.DEFAULT_LINGER", 100)
    async with form.Producer(bootstrap) as default, form.Producer(bootstrap, linger=100) as chosen:
        lingering = await chosen.send(topic, b"x")
        with pytest.raises(TimeoutError):
            await lingering.wait(0.01)
        await (await default.send(topic, b"x")).wait(PATIENCE)
        assert not lingering.done


@pytest.mark.parametrize("trouble", ["part", "error", "ctrl-c"])
@on_forms("trio", "asyncio")
async def test_a_waiter_sends_for_itself_and_the_sender_finishes(
    form, bootstrap, topic, trouble, monkeypatch
):
    def send_now(socket, buffers):
        monkeypatch.undo()
        whole = b"".join(buffers)
        if trouble == "error":
            raise BrokenPipeError
        assert socket.send_now([whole[:10]]) is None
        if trouble == "ctrl-c":
            raise KeyboardInterrupt
        return [whole[10:]]

    monkeypatch.setattr("kafkalite.client._producer.accumulator.DEFAULT_LINGER", 100)
    async with form.Producer(bootstrap) as producer:
        await (await producer.send(topic, b"0", partition=0)).wait()
        delivery = await producer.send(topic, b"1", partition=0)
        monkeypatch.setattr("kafkalite.net.tcp._TcpSocket.send_now", send_now)
        with pytest.raises(KeyboardInterrupt) if trouble == "ctrl-c" else nullcontext():
            await delivery.wait()
        await delivery.wait()
        await (await producer.send(topic, b"2", partition=0)).wait()
    assert await values_in(form, bootstrap, topic) == numbers(3)


@every_form
async def test_a_record_that_nobody_awaits_leaves_after_those_that_were(form, bootstrap, topic):
    async with form.Producer(bootstrap) as producer:
        for value in numbers(20):
            await (await producer.send(topic, value, partition=0)).wait()
        await until_done(await producer.send(topic, b"last", partition=0))


@every_form
async def test_callbacks_have_run_by_the_end_of_a_flush_or_the_block(form, bootstrap, topic):
    fates = []
    async with form.Producer(bootstrap) as producer:
        await producer.send_many(topic, [b"a", b"b"], partition=0, on_delivery=fates.append)
        await producer.flush()
        assert fates == [Receipt(topic, 0, 0), Receipt(topic, 0, 1)]
        await producer.send(topic, TOO_LARGE, on_delivery=fates.append)
        with pytest.raises(BrokerError) as refused:
            await producer.flush()
        assert fates[2] is refused.value
        await producer.send(topic, b"c", partition=0, on_delivery=fates.append)
    assert fates[3:] == [Receipt(topic, 0, 2)]


@every_form
async def test_a_callbacks_fault_is_raised_and_stops_no_other(form, bootstrap, topic):
    async def is_async(_):
        pass

    fates = []
    with pytest.raises(TypeError, match="plain function"):  # noqa: PT012
        async with form.Producer(bootstrap) as producer:
            await producer.send(topic, b"a", on_delivery=lambda _: 1 / 0)
            await producer.send(topic, b"b", on_delivery=fates.append)
            with pytest.raises(ZeroDivisionError):
                await producer.flush()
            await producer.send(topic, b"c", on_delivery=is_async)
    assert len(fates) == 1


@every_form
async def test_a_callbacks_fault_need_not_be_an_exception(form, bootstrap, topic):
    def fail_first(receipt):
        offsets.append(receipt.offset)
        if receipt.offset == 0:
            pytest.fail("in a callback")

    offsets = []
    async with form.Producer(bootstrap) as producer:
        await producer.send_many(topic, numbers(3), partition=0, on_delivery=fail_first)
        with pytest.raises(pytest.fail.Exception, match="in a callback"):
            await producer.flush(PATIENCE)
        assert offsets == [0, 1, 2]


@every_form
async def test_a_serializer_sees_its_record_and_looks_things_up(form, bootstrap, topic):
    ids = {}

    def encode(value, context):
        if value not in ids:
            raise LookupNeeded(lambda: value == "never" or ids.update({value: b"%d" % len(ids)}))
        context.headers.append(("topic", context.topic.encode()))
        return ids[value]

    serializer = ContextSerializer(encode, lambda data, _: data)
    async with form.Producer(bootstrap, value_serializer=serializer) as producer:
        await producer.send(topic, "a", partition=0)
        await producer.send_many(topic, ["b", "a", "c"], partition=0)
        with pytest.raises(RuntimeError, match="must store what it finds"):
            await producer.send(topic, "never")
    records = await stored(form, bootstrap, topic)
    assert [record.value for record in records] == [b"0", b"1", b"0", b"2"]
    assert {record.headers for record in records} == {(("topic", topic.encode()),)}


@async_forms
async def test_an_async_look_up_runs_on_the_applications_loop(form, bootstrap, topic):
    known = set()

    def convert(item, _):
        async def look_up():
            await anyio.sleep(0)
            known.add((item, type(anyio.Event())))

        if (item, event_type) not in known:
            raise LookupNeeded(look_up)
        return item + b"!"

    event_type, serializer = type(anyio.Event()), ContextSerializer(convert, convert)
    async with form.Producer(bootstrap, value_serializer=serializer) as producer:
        await producer.send(topic, b"x")
    (record,) = await stored(form, bootstrap, topic, value_serializer=serializer)
    assert record.value == b"x!!"


@every_form
async def test_a_transaction_commits_aborts_and_takes_chosen_offsets(form, bootstrap, topic):
    await fill(form, bootstrap, topic, 4)
    options = {"group": topic, "auto_commit": False, "offset_reset": "earliest"}
    out, source = f"{topic}-out", (topic, 0)
    async with (
        form.Consumer(bootstrap, **options) as consumer,
        form.Producer(bootstrap, transactional_id=topic) as producer,
    ):
        await consumer.assign([source])

        async def copy(count, offsets=None, fault=None):
            values = [record.value for record in await take(consumer, count)]
            async with producer.transaction(consumer) as transaction:
                await producer.send_many(out, values, partition=0)
                transaction.offsets = offsets
                if fault:
                    raise fault

        with pytest.raises(KeyError):
            await copy(2, fault=KeyError())
        await copy(2)
        assert await consumer.committed() == {source: 2}
        await copy(2, {source: Offset(3, "note")})
        (committed,) = (await consumer.committed()).values()
        assert (committed, committed.metadata) == (3, "note")
        with pytest.raises(ValueError, match="pass one"):
            async with producer.transaction() as transaction:
                transaction.offsets = {source: 4}
        with pytest.raises(RuntimeError, match="in a transaction already"):
            async with producer.transaction(), producer.transaction():
                pass
    assert await values_in(form, bootstrap, out) == numbers(4)


@pytest.mark.parametrize("ending", [KeyError, KeyboardInterrupt])
@every_form
async def test_a_block_that_fails_delivers_its_records_or_raises_their_loss(
    form, bootstrap, topic, ending, monkeypatch
):
    async def send_and_fail(value, **options):
        async with form.Producer(bootstrap, **options) as producer:
            await producer.send(topic, value)
            raise ending

    with pytest.raises(ending):
        await send_and_fail(b"x", linger=60)
    assert await values_in(form, bootstrap, topic) == [b"x"]
    with pytest.raises(BrokerError, match=r"max\.message\.bytes") as loss:
        await send_and_fail(TOO_LARGE)
    assert isinstance(loss.value.__context__, ending)

    monkeypatch.setattr("kafkalite.client._producer.producer._GOODBYE_TIMEOUT", 0.01)
    # Only an interruption gives up before the delivery timeout.
    kind, message = (UnavailableError, "timed out") if ending is KeyError else (KafkaError, "1 rec")
    patience = 0.4 if ending is KeyError else 120
    with pytest.raises(kind, match=message):
        await send_and_fail(b"y", delivery_timeout=patience, _environment=swallowing_produce())


@async_forms
async def test_a_cancelled_block_delivers_its_records_or_raises_their_loss(
    form, bootstrap, topic, monkeypatch
):
    async def send_and_cancel(**options):
        with anyio.CancelScope() as scope:
            async with form.Producer(bootstrap, linger=60, **options) as producer:
                await producer.send(topic, b"x")
                scope.cancel()
                await anyio.sleep_forever()

    await send_and_cancel()
    assert await values_in(form, bootstrap, topic) == [b"x"]
    monkeypatch.setattr("kafkalite.client._producer.producer._GOODBYE_TIMEOUT", 0.01)
    with pytest.raises(KafkaError, match="1 record may not have been written"):
        await send_and_cancel(_environment=swallowing_produce())


def moments():
    """Timeouts that end before, during and after a call, and now and then outlast any."""
    for count in itertools.count():
        yield 0.05 if count % 10 == 9 else random.uniform(0, 0.001) * (count % 3)


@async_forms
async def test_a_cancelled_send_sends_nothing(form, bootstrap, topic):
    accepted, cancelled = [], 0
    async with form.Producer(bootstrap, batch_size=1, buffer_size=1) as producer:
        for value, seconds in zip(numbers(10**4), moments(), strict=False):
            values = [value] * random.choice([1, 2])
            with anyio.move_on_after(seconds) as scope:
                if len(values) == 1:
                    await producer.send(topic, value, partition=0)
                else:
                    await producer.send_many(topic, values, partition=0)
                accepted += values
            cancelled += scope.cancelled_caught
            if len(accepted) > 30 and cancelled > 30:
                break
    assert cancelled > 30
    assert await values_in(form, bootstrap, topic) == accepted


@pytest.mark.parametrize("way", ["poll", "next"])
@async_forms
async def test_a_cancelled_poll_loses_and_repeats_nothing(form, bootstrap, topic, way):
    await fill(form, bootstrap, topic, 100)
    values, cancelled = [], 0
    async with form.Consumer(bootstrap, group=topic, offset_reset="earliest") as consumer:
        await consumer.subscribe(topic, on_assign=lambda _: anyio.sleep(0.06))
        timeouts = moments()
        while len(values) < 100:
            with anyio.move_on_after(next(timeouts)) as scope:
                polled = (
                    await consumer.poll(max_records=2) if way == "poll" else [await anext(consumer)]
                )
                values += [record.value for record in polled]
            cancelled += scope.cancelled_caught
            if values:
                assert await consumer.position((topic, 0)) == len(values)
    assert cancelled
    assert values == numbers(100)


@every_form
async def test_lag_counts_no_marker_or_aborted_record(form, bootstrap, topic):
    async def write(*values):
        async with producer.transaction():
            await producer.send_many(topic, values, partition=0)
            await producer.flush()
            if b"abort" in values:
                raise ZeroDivisionError

    first = topic, 0
    async with (
        form.Producer(bootstrap, transactional_id=topic) as producer,
        form.Consumer(bootstrap, offset_reset="earliest") as consumer,
        form.Consumer(bootstrap, read_committed=False) as uncommitted,
    ):
        await write(b"a", b"b")
        with pytest.raises(ZeroDivisionError):
            await write(b"c", b"abort")
        async with producer.transaction():
            await (await producer.send(topic, b"open", partition=0)).wait()
            assert await consumer.count({first: (0, 7)}) == {first: 3}
            assert await uncommitted.count({first: (0, 7)}) == {first: 5}
            assert await consumer.count({first: (0, 5000)}) == {first: 5000}
            await consumer.assign([first])
            await consumer.pause([first])
            assert await consumer.lag() == {first: 2}
            await consumer.seek(first, 2)
            assert await consumer.lag() == {first: 0}


@every_form
async def test_a_poll_deserializes_about_a_megabyte(form, bootstrap, topic):
    values = [f"{number:0100000}" for number in range(30)]
    async with form.Producer(bootstrap, value_serializer=JSON, compression="lz4") as producer:
        await producer.send_many(topic, values, partition=0)
    async with form.Consumer(bootstrap, value_serializer=JSON, offset_reset="earliest") as consumer:
        await consumer.assign([(topic, 0)])
        first = await consumer.poll(timeout=PATIENCE)
        assert 0 < len(first) <= 11
        assert [each.value for each in first + await take(consumer, 30 - len(first))] == values
