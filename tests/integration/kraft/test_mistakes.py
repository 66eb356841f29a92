"""Commands that are repeated, cut short or misused, and requests that no tool would send."""

import contextlib
import random

import pytest
import trio

from kafkalite.broker.config import make_config, read_config
from kafkalite.broker.host import BrokerError, no_store
from kafkalite.broker.log.os_disk import OsDisk
from kafkalite.broker.log.state_file import UnusableData
from kafkalite.broker.process.main import real_host
from kafkalite.broker.quorum import roles
from kafkalite.broker.quorum.formatting import first_znodes, format_node
from kafkalite.broker.quorum.migration import migrate_node
from kafkalite.broker.quorum.roles import run_node
from kafkalite.net.calls import Empty
from kafkalite.net.network import Address
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.ids import parse_id
from kafkalite.protocol.messages.add_raft_voter import AddRaftVoterRequest
from kafkalite.protocol.messages.describe_quorum import Listener
from kafkalite.store.raft import admin
from kafkalite.store.raft.journal import read_journal
from kafkalite.store.raft.messages import Member
from kafkalite.store.raft.wire import CHANGE_VOTER, DESCRIBE, VoterChange, directory_of
from tests.support.in_process import Shell
from tests.support.ports import free_port
from tests.support.raft.nodes import Node, dynamic, static
from tests.support.raft.voters import CLUSTER_ID, controller_settings, quorum_client

SHELL = Shell("localhost:1")


def journal_of(directory):
    return read_journal((directory / "quorum.log").read_bytes())


def test_kafka_3s_command_formats_the_stock_file(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    SHELL.run(f"kl-init {tmp_path}")
    SHELL.run(f"kl-storage format -t a -c {tmp_path}/config/kraft/server.properties")
    assert [*journal_of(tmp_path / ".kafkalite/kraft-combined-logs").snapshot.members] == [1]


def test_a_format_that_was_cut_short_is_finished_with_its_own_ids(tmp_path):
    node = Node(tmp_path, 1, "controller")
    line = f"kl-storage format -c {node.configure(static(node)).file} -t"
    SHELL.run(f"{line} first")
    chosen = node.directory_id
    (node.data / "meta.properties").unlink()
    assert "of cluster first" in SHELL.refusal(f"{line} second")
    SHELL.run(f"{line} first")
    assert node.directory_id == chosen


def test_a_voter_that_has_lost_only_its_log_founds_nothing(tmp_path):
    node, other = (Node(tmp_path, number, "controller") for number in (1, 2))
    line = f"kl-storage format -g -t a -c {node.configure(static(node)).file}"
    SHELL.run(line)
    (node.data / "quorum.log").unlink()
    assert "is missing" in SHELL.refusal(line)
    node.configure(static(node, other))
    SHELL.run(line)
    assert journal_of(node.data).snapshot.members == {}


def test_migrate_makes_no_two_quorums(tmp_path):
    nodes = [Node(tmp_path, number, "controller") for number in (1, 2)]
    files = " ".join(f"-c {node.configure(dynamic(*nodes)).file}" for node in nodes)
    line = f"kl-storage migrate --standalone --zookeeper {nodes[0].broker} {files}"
    assert "different quorums" in SHELL.refusal(line)


async def test_migrate_replaces_a_journal_only_until_its_quorum_has_run(tmp_path):
    node, rng = Node(tmp_path, 1, "controller"), random.Random()
    config = read_config(str(node.configure(static(node)).file))
    members, image = {1: Member(config.quorum.advertised)}, first_znodes(CLUSTER_ID, {})

    def migrate(zxid):
        image.zxid = zxid
        return migrate_node(OsDisk(), config, CLUSTER_ID, members, image, rng)

    await format_node(OsDisk(), config, CLUSTER_ID, members, image, rng)
    assert [await migrate(zxid) for zxid in (7, 7, 9)] == [True, False, True]
    assert journal_of(node.data).migrated_zxid == 9
    async with trio.open_nursery() as nursery:
        running = await nursery.start(run_node, config, real_host(no_store), trio.Event())
        with await running.client.dial_leader():
            nursery.cancel_scope.cancel()
    assert not await migrate(9)
    with pytest.raises(UnusableData, match="has already run"):
        await migrate(11)
    (node.data / "quorum.log").unlink()
    with pytest.raises(UnusableData, match="is missing"):
        await migrate(9)


class Voters:
    """On the test's own loop. The first founds the quorum."""

    def __init__(self, directory, nursery):
        self.addresses = {number: f"127.0.0.1:{free_port()}" for number in (1, 2, 3)}
        self.client = quorum_client([self.addresses[1]], nursery)
        self.nodes, self.scopes, self.ended = {}, {}, {}
        self._directory, self._nursery = directory, nursery

    async def start(self, number, *, founds=False, disk="old"):
        directory = self._directory / f"{disk}-{number}"
        settings = controller_settings(number, directory, self.addresses)
        config = make_config(settings | {"controller.quorum.election.timeout.ms": "10000"})
        host, image = real_host(no_store), first_znodes(CLUSTER_ID, {})
        members = {number: Member(config.quorum.advertised)} if founds else {}
        await format_node(host.disk, config, CLUSTER_ID, members, image, host.rng)

        async def run(task_status):
            with trio.CancelScope() as self.scopes[number]:
                await run_node(config, host, trio.Event(), task_status=task_status)
            ended.set()

        self.ended[number] = ended = trio.Event()
        self.nodes[number] = await self._nursery.start(run)

    async def kill(self, number):
        self.scopes[number].cancel()
        await self.ended[number].wait()

    async def add(self, number, timeout_ms=60_000):
        directory = parse_id(directory_of(self.nodes[number].voter.whereabouts()))
        listeners = [Listener("CONTROLLER", *Address.parse(self.addresses[number]))]
        request = AddRaftVoterRequest(CLUSTER_ID, timeout_ms, number, directory, listeners)
        return (await admin.add_voter(self.nodes[1].client, request)).error_code


@contextlib.asynccontextmanager
async def three_started(directory):
    with trio.fail_after(120):
        async with trio.open_nursery() as nursery:
            voters = Voters(directory, nursery)
            for number in voters.addresses:
                await voters.start(number, founds=number == 1)
            yield voters
            nursery.cancel_scope.cancel()


async def test_a_bad_request_costs_only_its_connection(tmp_path):
    async with three_started(tmp_path) as voters:
        assert await voters.add(2, timeout_ms=-1) == ErrorCode.INVALID_REQUEST
        with await voters.client.dial_leader() as peer, pytest.raises(ConnectionError):
            await peer.call(CHANGE_VOTER, VoterChange(2, "", None, timeout=-1))
        with await voters.client.dial_leader() as peer:
            assert (await peer.call(DESCRIBE, Empty())).leader_id == 1


async def test_a_session_hears_of_new_voters_while_its_leader_lives(tmp_path):
    async with three_started(tmp_path) as voters, voters.client.connect(6, 60):
        assert await voters.add(2) == 0
        while Address.parse(voters.addresses[2]) not in voters.client.addresses:
            await trio.sleep(0.05)


async def test_a_wiped_founder_that_founds_again_stops(tmp_path):
    async def replace_disk():
        async with three_started(tmp_path) as voters:
            assert [await voters.add(2), await voters.add(3)] == [0, 0]
            await voters.kill(1)
            await voters.start(1, founds=True, disk="new")
            await trio.sleep_forever()

    with pytest.RaisesGroup(
        pytest.RaisesExc(BrokerError, match="quorum of its own"), flatten_subgroups=True
    ):
        await replace_disk()


async def test_a_start_returns_if_the_leader_is_lost_in_the_middle_of_it(tmp_path, monkeypatch):
    node, host = Node(tmp_path, 1), real_host(no_store)
    config = read_config(str(node.configure(static(node)).file))
    members, image = {1: Member(config.quorum.advertised)}, first_znodes(CLUSTER_ID, {})
    await format_node(host.disk, config, CLUSTER_ID, members, image, host.rng)
    monkeypatch.setattr(roles, "_QUIET_WAIT", 60)
    monkeypatch.setattr(roles, "_SLOW_START", 0.05)
    seen, leader_is_back = [], trio.Event()

    async def broker(*_, more_apis, task_status):
        seen[0].client.addresses = {Address.parse(node.broker): "nothing listens there"}
        await leader_is_back.wait()
        task_status.started("broker")

    with trio.fail_after(120):
        async with trio.open_nursery() as nursery:
            running = await nursery.start(run_node, config, host, trio.Event(), seen.append, broker)
            assert running.is_waiting
            leader_is_back.set()
    assert running.broker == "broker"
