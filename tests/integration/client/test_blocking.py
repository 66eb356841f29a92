import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice

import pytest

from kafkalite.client import JSON, BrokerError
from kafkalite.client.blocking import Admin, Consumer, Producer
from tests.support.wait import wait_until


def test_threads_share_a_producer_and_each_keeps_its_order(bootstrap, topic):
    def send_all(key):
        return [producer.send(topic, number, key=key) for number in range(2000)]

    keys = [b"a", b"b", b"c"]
    producer = Producer(bootstrap, value_serializer=JSON, batch_size=1000, buffer_size=5000)
    with producer, ThreadPoolExecutor() as pool:
        deliveries = [delivery for sent in pool.map(send_all, keys) for delivery in sent]
    assert len({delivery.wait() for delivery in deliveries}) == 6000
    with Consumer(bootstrap, value_serializer=JSON, offset_reset="earliest") as consumer:
        consumer.subscribe(topic)
        records = list(islice(consumer, 6000))
    for key in keys:
        assert [record.value for record in records if record.key == key] == list(range(2000))


def test_slow_callbacks_hold_up_the_sender_but_not_each_other(bootstrap, topic, monkeypatch):
    def on_delivery(receipt):
        may_end.wait(30)
        called.append(producer.send(topic, b"again", partition=0, on_delivery=id))

    def send():
        return producer.send(topic, b"x", partition=0, on_delivery=on_delivery)

    monkeypatch.setattr("kafkalite.client._forms.callback_thread._MAX_DUE", 3)
    may_end, called = threading.Event(), []
    with Producer(bootstrap) as producer, ThreadPoolExecutor() as pool:
        assert [send().wait().offset for _ in range(3)] == [0, 1, 2]
        wait_until(producer._callback_thread._is_full)
        held = pool.submit(send)
        wait_until(lambda: producer._callback_thread._waiting_for_room)
        assert not held.done()
        may_end.set()
        held.result(30)
        producer.flush()
        assert len(called) == 4


def test_a_callback_that_blocks_does_not_outlast_a_flushs_timeout(bootstrap, topic):
    may_end = threading.Event()
    with Producer(bootstrap) as producer:
        producer.send(topic, b"x", on_delivery=lambda _: may_end.wait(30)).wait()
        with pytest.raises(TimeoutError, match="delivery callbacks"):
            producer.flush(0.01)
        may_end.set()
        producer.flush()
        producer.flush(0)


@pytest.mark.parametrize("call", ["flush", "close"])
def test_a_callbacks_exit_reaches_the_script(bootstrap, topic, call, caplog):
    with Producer(bootstrap) as producer:
        producer.send(topic, b"x", on_delivery=lambda _: sys.exit(3))
        wait_until(lambda: "callback has failed" in caplog.text)
        with pytest.raises(SystemExit, match="3"):
            getattr(producer, call)()


def test_records_leave_while_the_script_is_busy(bootstrap, topic):
    with Producer(bootstrap) as producer:
        assert producer.send(topic, b"first", partition=0).wait().offset == 0
        delivery = producer.send(topic, b"second", partition=0)
        wait_until(lambda: delivery.done)


def test_errors_reach_the_script_and_closing_ends_the_thread(bootstrap, topic):
    with pytest.raises(BrokerError, match=r"max\.message\.bytes"), Producer(bootstrap) as producer:
        producer.send(topic, bytes(2_000_000))
    with Admin(bootstrap) as admin, pytest.raises(BrokerError, match="Cannot create"):
        admin.create_topic(topic)
    with pytest.raises(RuntimeError, match="not open"):
        admin.list_topics()
    assert "kafkalite-client" not in [thread.name for thread in threading.enumerate()]


def test_callbacks_run_on_the_polling_thread_and_may_call_the_consumer(bootstrap, topic):
    threads = []

    def on_assign(partitions):
        threads.append(threading.current_thread())
        consumer.seek(partitions[0], 1)

    def on_revoke(partitions):
        threads.append(threading.current_thread())
        assert consumer.position(partitions[0]) == 2

    with Producer(bootstrap) as producer:
        for value in b"skipped", b"read":
            producer.send(topic, value, partition=0)
    with Consumer(bootstrap) as consumer:
        consumer.subscribe(topic, on_assign=on_assign, on_revoke=on_revoke)
        for record in consumer:
            assert record.value == b"read"
            break
    assert threads == [threading.current_thread()] * 2


def test_a_delivery_callback_may_send_and_wait(bootstrap, topic):
    def dead_letter(error):
        receipts.append(producer.send(topic, error.code.encode(), partition=0).wait())

    receipts = []
    with Producer(bootstrap) as producer:
        producer.send(topic, bytes(2_000_000), on_delivery=dead_letter)
        with pytest.raises(BrokerError):
            producer.flush()
        assert receipts == [(topic, 0, 0)]
    wait_until(lambda: "kafkalite-callbacks" not in [each.name for each in threading.enumerate()])


def test_an_async_callback_is_refused(bootstrap, topic):
    async def on_revoke(partitions):
        pass

    with Consumer(bootstrap) as consumer, pytest.raises(TypeError, match="plain function"):
        consumer.subscribe(topic, on_revoke=on_revoke)


def test_sys_exit_flushes_and_a_client_can_outlive_a_block(bootstrap, topic):
    with suppress(SystemExit), Producer(bootstrap, linger=60) as producer:
        producer.send(topic, b"first", partition=0)
        raise SystemExit(0)
    producer = Producer(bootstrap, linger=60).open()
    delivery = producer.send(topic, b"second", partition=0)
    producer.close()
    producer.close()
    assert delivery.wait().offset == 1


def test_ctrl_c_in_a_callback_comes_out_of_poll(bootstrap, topic):
    def on_assign(partitions):
        raise KeyboardInterrupt

    with Consumer(bootstrap, group=topic) as consumer:
        consumer.subscribe(topic, on_assign=on_assign)
        with pytest.raises(KeyboardInterrupt):
            consumer.poll()
    with Admin(bootstrap) as admin:
        assert admin.list_group_offsets(topic) == {}


def test_ctrl_c_ends_a_poll_and_leaves_the_consumer_usable(bootstrap, topic):
    def interrupt():
        wait_until(lambda: consumer._consumer._assignment.is_polling)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with Consumer(bootstrap) as consumer, ThreadPoolExecutor() as pool:
            consumer.subscribe(topic)
            pool.submit(interrupt)
            with pytest.raises(KeyboardInterrupt):
                consumer.poll()
            assert consumer.poll(timeout=0) == []
    finally:
        signal.signal(signal.SIGINT, previous)
