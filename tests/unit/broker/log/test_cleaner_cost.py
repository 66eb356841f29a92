"""The cleaner's work, counted: in all, and between two turns of the loop."""

import math
import zlib
from collections import Counter
from dataclasses import replace
from fractions import Fraction

import pytest
import trio

from kafkalite.broker.log import rewriting, slices
from kafkalite.broker.log.cleaner import CompactionPolicy, compact
from kafkalite.broker.log.key_map import Scratch
from kafkalite.protocol.compression import Compression
from tests.support.logs import Bench

KEYS_IN_BUFFER = 300
POLICY = CompactionPolicy(0, 2**62, 0, 0, buffer_bytes=KEYS_IN_BUFFER * 140)


@pytest.fixture
def work(monkeypatch):
    """What is done on the loop, by kind."""
    work = Counter()

    def count(owner, name, kind, amount):
        original = getattr(owner, name)

        def counted(*arguments):
            result = original(*arguments)
            if trio.lowlevel.in_trio_task():
                work[kind] += amount(arguments, result)
            return result

        monkeypatch.setattr(owner, name, counted)

    # Finding only a key is a third of the work.
    count(rewriting, "read_keys", "records", lambda arguments, result: Fraction(len(result[0]), 3))
    count(rewriting, "read_places", "records", lambda arguments, result: len(result))
    count(rewriting, "expand_records", "bytes", lambda arguments, result: len(result))
    count(rewriting, "compress", "bytes", lambda arguments, result: len(arguments[1]))
    count(Scratch, "read", "keys", lambda arguments, result: len(result))
    return work


async def clean(bench, work):
    """Returns the most work of each kind that was done without giving way."""
    bench.log.roll()
    await bench.commit()
    work.clear()
    most, before = Counter(), Counter()

    class Watcher(trio.abc.Instrument):
        def after_task_step(self, task):
            nonlocal most, before
            most, before = most | (work - before), work.copy()

    trio.lowlevel.add_instrument(Watcher())
    await compact(bench.log, POLICY, bench.log.end_offset)
    await trio.lowlevel.checkpoint()
    return most


async def test_ten_times_the_keys_are_ten_times_the_work(work, autojump_clock):
    totals = []
    for keys in 2 * KEYS_IN_BUFFER, 20 * KEYS_IN_BUFFER:
        bench = Bench(segment_bytes=5000)
        for first in [*range(0, keys, 100)] * 2:
            bench.append(*[(b"%d" % key, b"v") for key in range(first, first + 100)])
        await clean(bench, work)
        assert [record.offset for record in bench.records()] == list(range(keys, 2 * keys))
        totals.append(work["records"] + work["keys"])
    assert totals[1] <= 11 * totals[0]


async def test_keys_that_share_a_bucket_or_a_long_beginning_are_told_apart(work, autojump_clock):
    crowded = [key for n in range(100_000) if not zlib.crc32(key := b"%d" % n) % 256]
    assert len(crowded) > KEYS_IN_BUFFER
    keys = [*crowded, *(b"k" * size for size in (0, 29, 30, 31, 32, 100, 20_000))]
    bench = Bench()
    for value in b"old", b"new":
        bench.append(*[(key, value) for key in keys])
    await clean(bench, work)
    assert [(r.key, r.value) for r in bench.records()] == [(key, b"new") for key in keys]


@pytest.mark.parametrize("is_busy", [False, True])
async def test_it_rests_only_while_records_are_being_written(is_busy, autojump_clock, monkeypatch):
    monkeypatch.setattr(slices, "_REST", 1000)
    bench = Bench()
    bench.append(*[(b"key", b"v")] * 3000)
    bench.log.roll()
    await bench.commit()
    began = trio.current_time()
    async with trio.open_nursery() as nursery:
        policy = replace(POLICY, hurry_at=math.inf)
        nursery.start_soon(compact, bench.log, policy, bench.log.end_offset)
        for _ in range(3 * is_busy):
            await trio.lowlevel.checkpoint()
            bench.append(b"new")
    assert bench.records()[0].offset == 2999
    assert (trio.current_time() > began + 1000) == is_busy


@pytest.mark.parametrize("compression", [Compression.NONE, Compression.GZIP])
async def test_one_large_batch_is_many_slices(compression, work):
    bench = Bench()
    pairs = [(b"%d" % (number % 200), b"v") for number in range(4999)]
    bench.append(*pairs, (b"deleted", None), compression=compression)
    most = await clean(bench, work)
    assert len(bench.records()) == 201
    assert work["records"] == Fraction(5000, 3) + 5000
    assert most["records"] <= 150


@pytest.mark.parametrize("size", [50_000, 2_000_000])
async def test_a_compressed_batch_counts_as_what_it_expands_to(size, work):
    bench = Bench()
    for number in range(10):
        pairs = (b"replaced", b""), (b"%d" % number, bytes(size))
        bench.append(*pairs, compression=Compression.ZSTD)
    assert bench.log.size < 5000
    most = await clean(bench, work)
    assert [len(value) for value in bench.values() if value] == [size] * 10
    assert most["bytes"] <= 128 * 1024
