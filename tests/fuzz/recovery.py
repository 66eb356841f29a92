"""Whatever has happened to a log's files, it is refused as damaged, or serves only what it had."""

import trio
from trio.testing import MockClock

from kafkalite.broker.log.segment import DamagedSegment
from kafkalite.broker.log.state_file import UnusableData
from tests.fuzz.choices import Choices
from tests.support.logs import Bench


async def _scenario(choices):
    bench = Bench(segment_bytes=choices.pick([2**20, 200, 6000]))
    written = []
    for number in range(1 + choices.below(10)):
        written.append(b"%d" % number * choices.pick([1, 50, 3000]))
        bench.append(written[-1], epoch=number // 3)
        if choices.one_in(4):
            await bench.commit()

    for _ in range(1 + choices.below(3)):
        path = f"{bench.directory}/{choices.pick(bench.names())}"
        if choices.one_in(8) and len(bench.names()) > 1:
            bench.disk.remove(path)
        else:
            bench.disk.create(path, bytes(choices.damage(bench.disk.read(path))))

    try:
        log = bench.reopen(after_power_loss=choices.one_in(2))
        survivors = bench.values()
    except (DamagedSegment, UnusableData):
        return
    remaining = iter(written)
    assert all(value in remaining for value in survivors)
    end_offset = log.end_offset
    bench.reopen()
    assert (bench.values(), bench.log.end_offset) == (survivors, end_offset)


def check(data):
    trio.run(_scenario, Choices(data), clock=MockClock(autojump_threshold=0))
