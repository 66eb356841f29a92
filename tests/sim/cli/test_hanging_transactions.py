"""What kl-transactions takes for a hanging transaction."""

import click
import pytest
import trio

from kafkalite.client import KafkaError
from kafkalite.protocol.batch import read_header
from kafkalite_cli.transactions import hanging
from tests.support.logs import make_batch
from tests.support.sim.scenes import T0, write
from tests.support.sim.transactions import (
    begin,
    read_committed,
    topic_led_away_from,
    transactional,
)
from tests.support.sim.world import eventually, now_ms


@transactional(seeds=[0])
async def test_a_transaction_that_no_coordinator_knows_is_found_and_aborted(world, a, b, c):
    for offset, target in (0, 0), (2, (902, 0, -1)):
        sender = {"producer_id": 900 + offset, "producer_epoch": 0, "base_sequence": 0}
        batch = memoryview(make_batch(b"hanging", is_transactional=True, **sender))
        a.partition("t").append(batch, read_header(batch), needs_isr=True, now=trio.current_time())
        async with world.admin() as admin:
            ((_, found),) = await hanging.find(admin, [T0], None, now_ms())
            assert found.open_from == offset
            await hanging.abort(admin, T0, target)
    await write(world, b"behind")
    assert await read_committed(world) == [b"behind"]


@transactional(seeds=[0], transaction_state_log_replication_factor=1)
async def test_a_transaction_whose_coordinator_is_down_does_not_count_as_hanging(world, a, b, c):
    producer = await begin(world)
    coordinator = producer.coordinator()
    await topic_led_away_from(world, coordinator)
    await producer.write(b"value", "u")
    await coordinator.stop()
    await eventually(lambda: producer.coordinator() is None, "it has no coordinator")
    await trio.sleep(1)
    partition = T0._replace(topic="u")
    async with world.admin() as admin:
        with pytest.raises(KafkaError, match="__transaction_state-0, which has no leader"):
            await hanging.abort(admin, partition, 0)
        with pytest.raises(click.ClickException, match="__transaction_state-0 has no leader"):
            await hanging.find(admin, [partition], None, now_ms())
    coordinator.start()
    assert not await producer.end(True)
    assert await read_committed(world, "u") == [b"value"]
