"""Past its limits on groups, ids and producers, a broker refuses new ones and forgets none."""

import pytest
import trio

from kafkalite.client import BrokerError
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.join_group import (
    JOIN_GROUP,
    JoinGroupRequest,
    JoinGroupRequestProtocol,
)
from tests.support.sim.scenes import T0, read, scenario, write
from tests.support.sim.transacting import Transactor
from tests.support.sim.transactions import (
    begin,
    read_committed,
    transactional,
)
from tests.support.sim.wire import ask, idempotent, send

ALONE = {"brokers": 1, "replicas": (1,), "seeds": [0], "min_insync_replicas": 1}


def test_a_group_too_many_is_refused_until_one_is_deleted(caplog):
    @scenario(**ALONE, max_groups=2)
    async def script(world, a):
        joining = JoinGroupRequest("c", 10_000, 10_000, protocol_type="consumer")
        joining.protocols.append(JoinGroupRequestProtocol("range", b""))
        async with world.admin() as admin:
            for group in "aba":
                await admin.alter_group_offsets(group, {T0: 0})
            with pytest.raises(BrokerError) as caught:
                await admin.alter_group_offsets("c", {T0: 0})
            assert caught.value.code == "POLICY_VIOLATION"
            answer = await ask(world, a, JOIN_GROUP, joining)
            assert answer.error_code == ErrorCode.POLICY_VIOLATION
            assert sorted(await admin.list_groups()) == ["a", "b"]
            await admin.delete_group("a")
            await admin.alter_group_offsets("c", {T0: 0})

    script()
    assert "refuses a new group 'c', since it has the 2 that max.groups allows" in caplog.text


def test_a_broker_warns_before_it_has_to_refuse(caplog):
    @scenario(**ALONE, max_groups=5)
    async def script(world, a):
        async with world.admin() as admin:
            for group in "abcde":
                await admin.alter_group_offsets(group, {T0: 0})

    script()
    (line,) = [message for message in caplog.messages if "max.groups" in message]
    assert "has 4 of the 5 that max.groups allows" in line


@transactional(**ALONE, max_transactional_ids=2)
async def test_a_transactional_id_too_many_is_refused_and_the_others_go_on(world, a):
    await begin(world, id_="one")
    await begin(world, id_="two")
    assert await Transactor(world, "three").init() == ErrorCode.POLICY_VIOLATION
    await a.stop()
    a.settings["max.transactional.ids"] = 1
    a.start()
    await world.settle()
    for id_ in "one", "two":
        producer = await begin(world, id_=id_)
        await producer.write(id_.encode())
        assert not await producer.end(True)
    assert await read_committed(world) == [b"one", b"two"]


@scenario(**ALONE, max_producer_ids=2, producer_id_expiration_ms=100_000)
async def test_a_producer_too_many_is_refused_and_retries_are_still_recognised(world, a):
    first = idempotent(b"first")
    assert not await send(world, a, first)
    await write(world, b"second")
    with pytest.raises(BrokerError, match=r"the 2 that max\.producer\.ids allows"):
        await write(world, b"refused")
    assert not await send(world, a, first)
    await trio.sleep(200)
    await write(world, b"after the others expired")
    assert await read(world) == [b"first", b"second", b"after the others expired"]
