"""Whatever a test library or a framework has patched, a call works or fails at once with why."""

import asyncio
import socket
import time

import pytest
import trio

from kafkalite.client import KafkaError, Producer, blocking


def stop_time(monkeypatch):
    """As freezegun does, this reaches names that were imported from `time`."""
    for name in "time", "monotonic", "perf_counter":
        monkeypatch.setattr(time, name, lambda: 2e9)
    monkeypatch.setattr("trio._core._run.perf_counter", lambda: 2e9)


def forbid(*_, **__):
    raise RuntimeError("a test tried to use a socket")


def test_blocking_clients_work_while_time_stands_still(bootstrap, topic, monkeypatch):
    with (
        monkeypatch.context() as patch,
        blocking.Producer(bootstrap) as producer,
        blocking.Consumer(bootstrap, offset_reset="earliest") as consumer,
    ):
        stop_time(patch)
        patch.setattr(time, "time", lambda: 1.6e9)
        producer.send(topic, b"x").wait()
        consumer.subscribe(topic)
        assert next(consumer).timestamp == 1.6e12
        assert consumer.poll(timeout=0.01) == []


def test_the_trio_form_says_that_time_stands_still(bootstrap, topic, monkeypatch):
    async def send():
        async with Producer(bootstrap) as producer:
            stop_time(patch)
            await (await producer.send(topic, b"x")).wait()

    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="clock has been stop"):
        trio.run(send)


@pytest.mark.parametrize("name", ["socketpair", "getaddrinfo"])
def test_forbidden_sockets_are_named_on_opening(bootstrap, monkeypatch, name):
    monkeypatch.setattr(socket, name, forbid)
    with pytest.raises((RuntimeError, KafkaError), match="tried to use a socket"):
        blocking.Admin(bootstrap).open()


def test_a_client_outlives_a_time_when_sockets_are_forbidden(bootstrap, topic, monkeypatch):
    with blocking.Producer(bootstrap) as producer:
        with monkeypatch.context() as patch:
            patch.setattr(socket, "getaddrinfo", forbid)
            with pytest.raises(KafkaError, match="tried to use a socket"):
                producer.send(topic, b"x", partition=0).wait()
        assert producer.send(topic, b"y", partition=0).wait().offset == 0


@pytest.mark.parametrize("library", ["gevent", "eventlet"])
def test_green_threads_are_refused_by_name(bootstrap, monkeypatch, library):
    with blocking.Admin(bootstrap) as admin, monkeypatch.context() as patch:
        green = type("socket", (socket.socket,), {"__module__": f"{library}.socket"})
        patch.setattr(socket, "socket", green)
        for call in admin.list_topics, blocking.Admin(bootstrap).open:
            with pytest.raises(RuntimeError, match=f"{library} has patched"):
                call()


async def test_the_trio_form_refuses_another_thread_and_asyncio(bootstrap, topic):
    async def open_another():
        async with Producer(bootstrap):
            pass

    async with Producer(bootstrap) as producer:
        for run in [
            lambda: trio.run(producer.send, topic, b"x"),
            lambda: trio.run(producer.flush),
            lambda: asyncio.run(open_another()),
        ]:
            with pytest.raises(RuntimeError, match="works only under trio, in the thread"):
                await trio.to_thread.run_sync(run)
