"""Calls to a blocking client from signal handlers and other threads, at every possible moment."""

import contextlib
import itertools
import logging
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from kafkalite.client import BadRecordError, BrokerError, Serializer, TopicPartition
from kafkalite.client.blocking import Admin, Consumer, Producer
from tests.support.client import numbers
from tests.support.wait import wait_until


class Interruption:
    """Runs `handler` at the block's nth chance for a signal: a call, or a return from C."""

    def __init__(self, moment, handler):
        self.has_come = False
        self._moments = itertools.count(-moment)
        self._handler = handler

    def __enter__(self):
        sys.setprofile(self._on_event)
        return self

    def __exit__(self, *_):
        sys.setprofile(None)

    def _on_event(self, frame, event, _):
        is_ours = frame.f_globals is globals()
        if event in ("call", "c_return") and not is_ours and next(self._moments) == 0:
            self.has_come = True
            self._handler()


def interruptions(handler, *, fewest=4):
    """One for each moment, until the block ends before its turn."""
    for moment in itertools.count():
        yield (interruption := Interruption(moment, handler))
        if not interruption.has_come:
            assert moment >= fewest
            return


def stored(bootstrap, topic):
    partition = TopicPartition(topic, 0)
    with Admin(bootstrap) as admin, Consumer(bootstrap, offset_reset="earliest") as consumer:
        consumer.assign([partition])
        end = admin.list_offsets([partition])[partition]
        return [record.value for record in itertools.islice(consumer, end)]


def committed(bootstrap, group):
    with Admin(bootstrap) as admin:
        return list(admin.list_group_offsets(group).values())


def fill(bootstrap, topic, count):
    with Producer(bootstrap) as producer:
        for value in numbers(count):
            producer.send(topic, value, partition=0)


@pytest.mark.parametrize("joins_a_batch", [False, True])
@pytest.mark.parametrize("action", ["send", "flush", "ctrl-c"])
def test_a_handler_in_the_middle_of_send_loses_nothing(bootstrap, topic, action, joins_a_batch):
    values, deliveries = iter(numbers(1000)), {}

    def send():
        value = next(values)
        deliveries[value] = producer.send(topic, value, partition=0)

    def ctrl_c():
        raise KeyboardInterrupt

    with Producer(bootstrap, linger=60) as producer:
        send()
        handler = {"send": send, "flush": producer.flush, "ctrl-c": ctrl_c}[action]
        for interruption in interruptions(handler):
            if not joins_a_batch:
                producer.flush()
            with contextlib.suppress(KeyboardInterrupt), interruption:
                send()
            send()
    log = stored(bootstrap, topic)
    assert len(set(log)) == len(log)
    assert {value: log[each.wait().offset] for value, each in deliveries.items()} == {
        value: value for value in deliveries
    }


def test_close_in_the_middle_of_send_writes_every_record_that_send_accepted(bootstrap, topic):
    values, accepted = iter(numbers(1000)), []

    def send(partition):
        accepted.append(producer.send(topic, next(values), partition=partition))

    for interruption in interruptions(lambda: producer.close()):
        with Producer(bootstrap, linger=60) as producer:
            send(1)
            with contextlib.suppress(RuntimeError), interruption:
                send(0)
        assert all(delivery.done for delivery in accepted)
    written = [receipt for delivery in accepted if (receipt := delivery.wait()).partition == 0]
    assert len(written) == len(stored(bootstrap, topic))


@pytest.mark.parametrize("is_lent", [False, True])
def test_close_in_the_middle_of_next_commits_no_record_that_the_script_lacks(
    bootstrap, topic, monkeypatch, is_lent
):
    monkeypatch.setattr("kafkalite.client._consumer.handover.ITERATION_SLICE", 60)
    fill(bootstrap, topic, 5)
    moments = interruptions(lambda: consumer.close(), fewest=2 if is_lent else 4)
    for number, interruption in enumerate(moments):
        group = f"{topic}-{number}"
        with Consumer(bootstrap, group=group, offset_reset="earliest") as consumer:
            consumer.assign([TopicPartition(topic, 0)])
            finished = [next(consumer), next(consumer)]
            if not is_lent:
                consumer._loan.stop()
            with interruption:
                last = next(consumer, None)
        if interruption.has_come:
            assert committed(bootstrap, group) in ([len(finished) - 1], [len(finished)])
        else:
            assert committed(bootstrap, group) == [last.offset]


def test_a_seek_in_the_middle_of_next_decides_what_follows(bootstrap, topic, monkeypatch):
    monkeypatch.setattr("kafkalite.client._consumer.handover.ITERATION_SLICE", 60)
    fill(bootstrap, topic, 5)
    partition = TopicPartition(topic, 0)
    with Consumer(bootstrap) as consumer:
        consumer.assign([partition])
        for interruption in interruptions(lambda: consumer.seek(partition, 0)):
            consumer.seek(partition, 0)
            next(consumer)
            with interruption:
                last = next(consumer)
            offsets = [last.offset, next(consumer).offset, next(consumer).offset]
            assert offsets in ([[0, 1, 2], [1, 0, 1]] if interruption.has_come else [[1, 2, 3]])


@pytest.mark.parametrize("closer", ["signal", "thread"])
def test_close_ends_the_loop_and_leaves_the_record_in_hand_uncommitted(bootstrap, topic, closer):
    def close():
        if closer == "signal":
            signal.raise_signal(signal.SIGUSR1)
        else:
            pool.submit(consumer.close).result()

    fill(bootstrap, topic, 5)
    consumer = Consumer(bootstrap, group=topic, offset_reset="earliest")
    previous = signal.signal(signal.SIGUSR1, lambda *_: consumer.close())
    try:
        with consumer, ThreadPoolExecutor() as pool:
            consumer.subscribe(topic, on_revoke=lambda _: consumer.commit())
            for record in consumer:
                if record.offset == 2:
                    close()
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert record.offset == 2
    assert max(committed(bootstrap, topic)) == 2


def test_ctrl_c_that_is_caught_in_the_block_leaves_its_record_uncommitted(bootstrap, topic):
    fill(bootstrap, topic, 5)
    with Consumer(bootstrap, group=topic, offset_reset="earliest") as consumer:
        consumer.subscribe(topic)
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            for record in consumer:
                if record.offset == 2:
                    raise KeyboardInterrupt
    assert max(committed(bootstrap, topic)) == 2


def test_close_from_a_handler_ends_a_waiting_poll(bootstrap, topic):
    def interrupt():
        wait_until(lambda: consumer._consumer._assignment.is_polling)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    previous = signal.signal(signal.SIGUSR1, lambda *_: consumer.close())
    try:
        with Consumer(bootstrap) as consumer, ThreadPoolExecutor() as pool:
            consumer.subscribe(topic)
            pool.submit(interrupt)
            assert consumer.poll() == []
            with pytest.raises(RuntimeError, match="not open"):
                consumer.poll()
    finally:
        signal.signal(signal.SIGUSR1, previous)


def test_records_that_ctrl_c_kept_from_the_script_come_again(bootstrap, topic, monkeypatch):
    def interrupted_wait(call):
        monkeypatch.undo()
        consumer._portal._wait(call)
        raise KeyboardInterrupt

    fill(bootstrap, topic, 1)
    with Consumer(bootstrap, offset_reset="earliest") as consumer:
        consumer.subscribe(topic)
        monkeypatch.setattr(consumer._portal, "_wait", interrupted_wait)
        with pytest.raises(KeyboardInterrupt):
            consumer.poll()
        assert [record.offset for record in consumer.poll(timeout=10)] == [0]


def test_close_in_the_middle_of_an_admin_call_or_of_close(bootstrap):
    def close():
        admin.close()

    for interruption in interruptions(close):
        admin = Admin(bootstrap).open()
        with contextlib.suppress(RuntimeError), interruption:
            assert admin.describe_cluster().brokers
            admin.close()
        with pytest.raises(RuntimeError, match="not open"):
            admin.list_topics()


def test_a_callback_may_close_its_consumer(bootstrap, topic):
    with Consumer(bootstrap, group=topic) as consumer:
        close = lambda _: consumer.close()  # noqa: E731
        consumer.subscribe(topic, on_assign=close, on_revoke=close)
        assert list(consumer) == []


def test_a_deserializer_that_calls_its_consumer_is_told_why_it_cannot(bootstrap, topic):
    fill(bootstrap, topic, 1)
    serializer = Serializer(bytes, lambda _: consumer.close())
    with Consumer(bootstrap, value_serializer=serializer, offset_reset="earliest") as consumer:
        consumer.subscribe(topic)
        with pytest.raises((BadRecordError, RuntimeError), match="its own background thread"):
            consumer.poll()


def test_a_log_handler_may_write_the_clients_own_warnings_to_kafka(bootstrap, topic):
    class ToKafka(logging.Handler):
        def emit(self, record):
            producer.send(topic, record.getMessage().encode(), partition=0).wait()

    with Producer(bootstrap) as producer:
        logging.root.addHandler(handler := ToKafka())
        try:
            producer.send(topic, bytes(2_000_000), partition=1)
            wait_until(lambda: stored(bootstrap, topic))
        finally:
            logging.root.removeHandler(handler)
        with pytest.raises(BrokerError):
            producer.flush()
    assert stored(bootstrap, topic)[0].startswith(b"Since the last flush, 1 record may not have")
