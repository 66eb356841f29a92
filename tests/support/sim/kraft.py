"""The simulated cluster in KRaft mode, with voters beside the brokers or apart."""

from kafkalite.broker.host import Host, no_store
from kafkalite.broker.log.state_file import UnusableData
from kafkalite.broker.metadata import znodes
from kafkalite.broker.quorum.formatting import first_znodes, format_node, read_cluster_id
from kafkalite.broker.quorum.roles import run_node
from kafkalite.broker.quorum.storage import journal_path
from kafkalite.net.network import Address
from kafkalite.net.peer import Dialer
from kafkalite.store.raft.link import QuorumClient
from kafkalite.store.raft.messages import Member
from tests.support.sim.world import Machine, World, now_ms

CLUSTER_ID = "simulated"
VOTERS = 3


class KraftWorld(World):
    are_voters_apart = False

    def make_machines(self, count):
        brokers = {number: KraftMachine(self, number) for number in range(1, count + 1)}
        self.voters = list(brokers.values())[:VOTERS]
        if self.are_voters_apart:
            self.voters = [KraftMachine(self, 100 + n, "voter") for n in range(1, VOTERS + 1)]
        return brokers

    @property
    def all_machines(self):
        return list(dict.fromkeys([*self.machines.values(), *self.voters]))

    async def start_all(self, first):
        for machine in self.all_machines:
            machine.start()
        await self.settle()

    def quorum_leader(self):
        leaders = [each for each in self.voters if each.voter and each.voter.node.leader]
        return max(leaders, key=lambda machine: machine.voter.node.term, default=None)

    def is_quorum_whole(self):
        """Whether each voter is up, and knows that all of them, as they now are, have a vote."""
        nodes = [each.voter and each.voter.node for each in self.voters]
        return all(nodes) and all(
            node.log.members_index <= node.log.commit_index
            and {(m.incarnation, m.is_voter) for m in node.log.members.values()}
            == {(each.incarnation, True) for each in nodes}
            for node in nodes
        )

    def is_healthy(self):
        return self.is_quorum_whole() and super().is_healthy()

    async def controller(self):
        leader = self.quorum_leader()
        node = leader and leader.voter.service.state.tree.get(znodes.CONTROLLER)
        holder = node and znodes.decode(znodes.CONTROLLER, node, znodes.ControllerZnode).brokerid
        return self.machines.get(holder)

    def connect_store(self, name="operator", timeout=6):
        dialer = Dialer(self.internet.attach(name), CLUSTER_ID, "CONTROLLER")
        addresses = [Address(voter.name, 9093) for voter in self.voters]
        return QuorumClient(dialer, addresses, -1, self.nursery).connect(timeout, timeout)


class SeparateKraftWorld(KraftWorld):
    are_voters_apart = True


class KraftMachine(Machine):
    def __init__(self, world, node_id, kind="broker"):
        super().__init__(world, node_id, kind)
        self.node = None
        self._is_broker = kind == "broker"

    @property
    def voter(self):
        return self.node.voter if self.node and self.is_running else None

    @property
    def _has_started(self):
        return bool(self.broker if self._is_broker else self.node)

    def _store_settings(self):
        voters = self._world.voters
        roles = ["broker"] * self._is_broker + ["controller"] * (self in voters)
        listeners = {
            "broker": f"PLAINTEXT://{self.name}:9092",
            "controller": f"CONTROLLER://{self.name}:9093",
        }
        return {
            "process.roles": ",".join(roles),
            "listeners": ",".join(listeners[role] for role in roles),
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": ",".join(f"{v.id}@{v.name}:9093" for v in voters),
            "metadata.log.max.record.bytes.between.snapshots": 3000,
        }

    async def _serve(self, config, nursery):
        """It formats an empty disk by itself, as a container does."""
        rng = self._world.fork_rng()
        members = {node: Member(at) for node, at in config.quorum.static_voters.items()}
        try:
            read_cluster_id(self.disk, config)
            journal = journal_path(config.quorum.directory)
            is_formatted = not config.quorum.is_voter or self.disk.exists(journal)
        except UnusableData:
            is_formatted = False
        if not is_formatted:
            image = first_znodes(CLUSTER_ID, {})
            await format_node(self.disk, config, CLUSTER_ID, members, image, rng)
        host = Host(self.name, self._network, self.disk, no_store, rng, now_ms)
        await nursery.start(run_node, config, host, self._stop, self._watch_node)

    def _watch_node(self, node):
        self.node = node
        if node.broker:
            self._note_start(node.broker)

    def _die(self):
        self.node = None
        super()._die()

    def _link_store(self):
        self.node, self.store = None, _NoFaults()


class _NoFaults:
    """The store is reached over the simulated network, which has faults of its own."""

    def cut(self):
        pass

    heal = crash = cut
