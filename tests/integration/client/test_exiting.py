"""Programs that end or fork with a producer open. Status 0 must mean that all was written."""

import subprocess
import sys
import textwrap

import pytest

from kafkalite.client import TopicPartition
from kafkalite.client.blocking import Admin

PRELUDE = """
import atexit, multiprocessing, os, signal, sys, threading
atexit.register(lambda: last_words())
last_words = lambda: None
from kafkalite.client.blocking import Admin, Consumer, Producer
bootstrap, topic = sys.argv[1:]
TOO_LARGE = bytes(2_000_000)

def start(*values):
    producer = Producer(bootstrap, linger=60).open()
    for value in values:
        producer.send(topic, value, partition=0)
    return producer
"""


@pytest.fixture
def run(bootstrap, topic, tmp_path):
    """Returns the program's status, how many records it wrote, and its standard error."""

    def run(program):
        (tmp_path / "program.py").write_text(PRELUDE + textwrap.dedent(program))
        command = [
            sys.executable,
            "-W",
            "ignore::DeprecationWarning",
            "program.py",
            bootstrap,
            topic,
        ]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
        with Admin(bootstrap) as admin:
            (end,) = admin.list_offsets([TopicPartition(topic, 0)]).values()
        return done.returncode, end, done.stderr

    return run


def test_a_producer_left_open_is_flushed_after_threads_and_exit_handlers(run):
    program = """
        producer = start(b"main")
        send = lambda: producer.send(topic, b"late", partition=0)
        last_words = send
        threading.Thread(target=lambda: (threading.main_thread().join(), send())).start()
    """
    assert run(program) == (0, 3, "")


def test_a_leader_is_looked_up_at_exit_even_if_no_thread_can_start(run):
    program = """
        producer = start(b"x")
        cluster = producer._producer._cluster
        connect = cluster.pool.connect
        cluster.pool.connect = lambda address: connect(address._replace(host="localhost"))
        def refuse(thread):
            raise RuntimeError("can't create new thread at interpreter shutdown")
        last_words = lambda: setattr(threading.Thread, "start", refuse)
    """
    assert run(program) == (0, 1, "")


def test_a_loss_at_exit_is_reported_and_the_programs_files_are_still_flushed(run, tmp_path):
    status, count, errors = run("""
        start(b"a", TOO_LARGE, b"b")
        (unclosed := open("output", "w")).write("kept")
    """)
    assert (status, count) == (120, 2)
    assert errors.startswith("kafkalite: A producer was left open, and 1 record may not have been")
    assert "max.message.bytes" in errors
    assert (tmp_path / "output").read_text() == "kept"


def test_sys_exit_0_does_not_hide_a_loss(run):
    status, _, errors = run("""
        with Producer(bootstrap) as producer:
            producer.send(topic, TOO_LARGE)
            sys.exit(0)
    """)
    assert status == 1
    assert "max.message.bytes" in errors


def test_a_handlers_sys_exit_0_does_not_cut_closing_short(run):
    program = """
        import trio
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        producer = start(b"x")
        pool = producer._producer._cluster.pool
        connect = pool.connect
        async def signal_and_connect(address):
            os.kill(os.getpid(), signal.SIGTERM)
            await trio.sleep(0.3)
            return await connect(address)
        pool.connect = signal_and_connect
        producer.close()
    """
    assert run(program) == (0, 1, "")


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_a_multiprocessing_child_flushes_and_reports(run, method):
    status, count, errors = run(f"""
        if __name__ != "__main__":
            start(b"on import")

        def work(value):
            producer = start()
            def send():
                threading.main_thread().join()
                producer.send(topic, value, partition=0)
            threading.Thread(target=send).start()

        if __name__ == "__main__":
            context = multiprocessing.get_context({method!r})
            context.set_forkserver_preload([])
            children = [context.Process(target=work, args=[v]) for v in (b"x", TOO_LARGE)]
            for child in children:
                child.start()
            for child in children:
                child.join()
            assert [child.exitcode for child in children] == [0, 120]
    """)
    assert (status, count) == (0, 1 if method == "fork" else 3), errors
    assert errors.count("1 record may not have been written") == 1


@pytest.mark.parametrize(
    "first", ["pass", "(t := threading.Thread(target=start)).start(), t.join()"]
)
def test_a_pools_workers_flush_when_it_terminates_them(run, first):
    program = f"""
        def prepare():
            global producer
            {first}
            producer = start()

        def work(value):
            producer.send(topic, value, partition=0)

        with multiprocessing.get_context("fork").Pool(2, prepare) as pool:
            pool.map(work, [b"x"] * 10)
    """
    assert run(program) == (0, 10, "")


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.parametrize("is_lost", [False, True])
def test_a_terminated_worker_flushes_what_another_of_its_threads_opened(run, method, is_lost):
    status, count, errors = run(f"""
        def prepare(has_sent):
            values = [b"x"] + [TOO_LARGE] * {is_lost}
            threading.Thread(target=lambda: (start(*values), has_sent.release())).start()
            threading.Event().wait()  # so that only the signal can end it

        if __name__ == "__main__":
            context = multiprocessing.get_context({method!r})
            has_sent = context.Semaphore(0)
            with context.Pool(1, prepare, [has_sent]):
                has_sent.acquire()
    """)
    assert (status, count) == (120 * is_lost, 1), errors
    assert ("A pool's worker lost records" in errors) == is_lost


def test_sigterm_to_a_fork_of_such_a_worker_ends_only_the_fork(run):
    program = """
        from concurrent.futures import ThreadPoolExecutor

        def work():
            producer = ThreadPoolExecutor().submit(start, b"x").result()
            if not os.fork():
                signal.raise_signal(signal.SIGTERM)
                os._exit(0)
            status = os.waitstatus_to_exitcode(os.wait()[1])
            producer.send(topic, b"y", partition=0)
            return status

        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply(work) == -signal.SIGTERM
    """
    assert run(program) == (0, 2, "")


@pytest.mark.parametrize(
    "ending", ["terminate(); os._exit(9)", "Finalize(None, terminate, exitpriority=0)"]
)
@pytest.mark.parametrize("opening", ["start(b'x')", "Threads().submit(start, b'x').result()"])
def test_a_child_flushes_whenever_its_own_sigterm_handler_exits(run, opening, ending):
    program = f"""
        from concurrent.futures import ThreadPoolExecutor as Threads
        from multiprocessing.util import Finalize
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        terminate = lambda: signal.raise_signal(signal.SIGTERM)

        def work():
            {opening}
            {ending}

        child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
        child.start()
        child.join()
        sys.exit(child.exitcode)
    """
    assert run(program) == (0, 1, "")


def test_a_pools_worker_with_no_producer_can_still_be_killed_at_once(run):
    program = """
        start().close()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply(signal.getsignal, [signal.SIGTERM]) == signal.SIG_DFL
    """
    assert run(program) == (0, 0, "")


@pytest.mark.parametrize(
    "pool",
    [
        "multiprocessing.get_context('fork').Pool(1)",
        "multiprocessing.get_context('spawn').Pool(1)",
        "ProcessPoolExecutor(1)",
    ],
)
def test_a_loss_in_a_pools_worker_fails_the_parent(run, pool):
    status, count, errors = run(f"""
        from concurrent.futures import ProcessPoolExecutor

        def work(value):
            start(b"x", value)

        if __name__ == "__main__":
            with {pool} as pool:
                list(pool.map(work, [TOO_LARGE]))
    """)
    assert (status, count) == (120, 1)
    assert "A pool's worker lost records" in errors


@pytest.mark.parametrize("is_lost", [False, True])
@pytest.mark.parametrize("holder", ["Producer(bootstrap, linger=60).open()", "in_a_task()"])
def test_asyncio_ending_with_a_producer_open_flushes_and_reports(run, holder, is_lost):
    status, count, errors = run(f"""
        import asyncio
        from kafkalite.client.aio import Producer

        async def in_a_task():
            async def hold():
                async with Producer(bootstrap, linger=60) as producer:
                    opened.set_result(producer)
                    await asyncio.Future()
            global task
            opened, task = asyncio.Future(), asyncio.create_task(hold())
            return await opened

        async def main():
            producer = await {holder}
            await producer.send_many(topic, [b"x"] + [TOO_LARGE] * {is_lost}, partition=0)

        asyncio.run(main())
    """)
    assert (status, count, bool(errors)) == (120 * is_lost, 1, is_lost)


def test_a_forked_child_is_refused_its_parents_clients_and_does_them_no_harm(run):
    program = """
        producer = start()
        delivery = producer.send(topic, b"parent", partition=0)
        admin, consumer = Admin(bootstrap).open(), Consumer(bootstrap, group=topic).open()
        consumer.subscribe(topic)
        send = lambda: producer.send(topic, b"child", partition=0)
        if not os.fork():
            calls = send, producer.flush, delivery.wait, admin.list_topics, consumer.poll
            for call in *calls, consumer.commit, consumer.__next__:
                try:
                    call()
                    sys.exit(f"{call} did not raise")
                except RuntimeError as error:
                    assert "opened before a fork" in str(error)
            for client in producer, admin, consumer:
                client.close()
            start(b"child's own")
            sys.exit()
        assert os.wait()[1] == 0
        assert topic in admin.list_topics() and consumer.poll(timeout=0) is not None
    """
    assert run(program) == (0, 2, "")


def test_a_forked_child_is_refused_its_parents_asyncio_producer(run):
    program = """
        import asyncio
        from kafkalite.client.aio import Producer
        producer = asyncio.run(Producer(bootstrap, linger=60).open())
        asyncio.run(producer.send(topic, b"parent", partition=0))
        if not os.fork():
            try:
                asyncio.run(producer.send(topic, b"child", partition=0))
            except RuntimeError as error:
                sys.exit("opened before a fork" not in str(error))
            sys.exit("it did not raise")
        assert os.wait()[1] == 0
    """
    assert run(program) == (0, 1, "")
