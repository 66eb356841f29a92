"""Porcupine judges the store's histories, from the simulation and from real faults."""

import contextlib
import random
import signal
from functools import partial

import trio

from kafkalite.net.calls import Empty
from kafkalite.store.raft.leader import Leader
from kafkalite.store.raft.wire import FIND_LEADER
from kafkalite.system.properties import format_properties
from tests.support import commands
from tests.support.ports import free_port
from tests.support.proxy import open_proxy
from tests.support.raft import judges
from tests.support.raft.registers import Registers
from tests.support.raft.voters import CLUSTER_ID, controller_settings, quorum_client
from tests.support.sim.kraft import SeparateKraftWorld
from tests.support.sim.kraft_nemesis import KraftNemesis
from tests.support.sim.world import simulate

CLIENTS = 4


async def through_faults(world):
    def connect(client, timeout):
        return world.connect_store(f"client-{client}", timeout)

    rng, nemesis = world.fork_rng(), KraftNemesis(world, syncs_every_write=True)
    registers = Registers(connect, world.fork_rng(), pause=0.3)
    await registers.create()
    async with trio.open_nursery() as nursery:
        for client in range(CLIENTS):
            nursery.start_soon(registers.run, client)
        for _ in range(8):
            await trio.sleep(rng.uniform(0, 3))
            nursery.start_soon(rng.choice([nemesis.strike_voter, nemesis.split_quorum]), None)
            world.internet.reset(f"client-{rng.randrange(CLIENTS)}", rng.choice(world.voters).name)
        await trio.sleep(15)
        nursery.cancel_scope.cancel()
    return registers.history


def simulated(seeds):
    return [simulate(seed, through_faults, brokers=0, kind=SeparateKraftWorld) for seed in seeds]


def test_simulated_histories():
    histories = simulated(range(15))
    assert sum(op.get("outcome") == "unknown" for each in histories for op in each) > 10
    assert judges.ask("linearizable", histories) == [True] * 15


def test_a_planted_stale_read_is_caught(monkeypatch):
    monkeypatch.setattr(Leader, "may_read", lambda self, ticket: True)
    monkeypatch.setattr(Leader, "last_heard_majority", lambda self, now: now)
    assert not all(judges.ask("linearizable", simulated([seed]))[0] for seed in range(40))


async def test_a_history_through_real_kills_pauses_and_partitions(tmp_path):
    addresses = {node: f"127.0.0.1:{free_port()}" for node in (1, 2, 3)}
    async with contextlib.AsyncExitStack() as stack:
        # Each voter reaches each other through a proxy of its own.
        proxies = {
            (source, target): await stack.enter_async_context(open_proxy(addresses[target]))
            for source in addresses
            for target in addresses
            if source != target
        }
        processes = {}

        def start(node):
            file = tmp_path / f"{node}.properties"
            processes[node] = stack.enter_context(commands.running("kl-server-start", file))

        for node, own in addresses.items():
            others = {pair[1]: proxy.address for pair, proxy in proxies.items() if pair[0] == node}
            settings = controller_settings(node, tmp_path / str(node), others | {node: own})
            (file := tmp_path / f"{node}.properties").write_text(format_properties(settings))
            commands.run("kl-storage", "format", "-t", CLUSTER_ID, "-c", file)
            start(node)
        nursery = await stack.enter_async_context(trio.open_nursery())
        new_client = partial(quorum_client, addresses.values(), nursery)
        registers = Registers(lambda _, s: new_client().connect(s, 60), random.Random(0), 0.02)
        await registers.create()
        for client in range(CLIENTS):
            nursery.start_soon(registers.run, client)

        async def more_writes():
            wanted = registers.count(outcome="applied") + 20
            with trio.fail_after(60):
                while registers.count(outcome="applied") < wanted:
                    await trio.sleep(0.05)

        for fault in "kill", "pause", "cut", "kill":
            await more_writes()
            with await new_client().dial_leader() as peer:
                leader = (await peer.call(FIND_LEADER, Empty())).node_id
            cut = [proxy for pair, proxy in proxies.items() if leader in pair and fault == "cut"]
            for proxy in cut:
                proxy.silence()
            if fault != "cut":
                processes[leader].send_signal(signal.SIGKILL if fault == "kill" else signal.SIGSTOP)
            await more_writes()
            for proxy in cut:
                proxy.heal()
            if fault == "kill":
                processes[leader].wait()
                start(leader)
            processes[leader].send_signal(signal.SIGCONT)
        await more_writes()
        nursery.cancel_scope.cancel()
    assert judges.ask("linearizable", [registers.history]) == [True]
