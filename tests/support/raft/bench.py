"""Raft nodes with no I/O, whose messages the caller delivers, and the promises that they keep."""

import random
from collections import Counter

from kafkalite.net.network import Address
from kafkalite.store.raft.journal import Change, Journal, Writer, read_journal
from kafkalite.store.raft.log import Log
from kafkalite.store.raft.messages import Member, Snapshot
from kafkalite.store.raft.node import Node
from tests.support.history import Violation

TIMEOUT = 1.0


class Server:
    """Its state machine is the list of the commands applied, with commas between."""

    def __init__(self, bench, node_id, members):
        self._bench, self.id = bench, node_id
        self.format(members)

    def format(self, members):
        self._writer = Writer(self._bench.rng)
        incarnation = f"{self._bench.rng.getrandbits(32):x}"
        journal = Journal("cluster", self.id, incarnation, Snapshot(members=members))
        self._file = self._writer.start(journal)
        self.restart()

    def restart(self):
        saved, bench = read_journal(self._file), self._bench
        log = Log(saved.snapshot, saved.entries)
        self.node = Node(
            self.id, saved.incarnation, saved.ballot, log, TIMEOUT, bench.rng, bench.now
        )
        self.applied, self.applied_index, self.reads = b"", 0, []

    def save(self, output):
        node, change = self.node, output.log_change
        if change and change.snapshot:
            whole = "cluster", self.id, node.incarnation, change.snapshot, node.ballot
            self._file = self._writer.start(Journal(*whole, change.entries))
        elif output.ballot or change:
            self._file += self._writer.frame(Change(output.ballot, change))

    def compact(self):
        if self.applied_index > self.node.log.snapshot.index:
            self.node.log.compact(self.applied_index, self.applied)


class Bench:
    def __init__(self, count, seed=0, spares=0):
        self.rng, self.now = random.Random(seed), 0.0
        self.founders = {n: Member(Address("node", n)) for n in range(1, count + 1)}
        self.servers = {
            n: Server(self, n, self.founders if n <= count else {})
            for n in range(1, count + spares + 1)
        }
        self.in_flight = []  # (target, message)
        self.counts = Counter()
        self.chosen = {}  # by index: the entry, and the state after it
        self._leaders, self._votes = {}, {}

    def __getitem__(self, node_id):
        return self.servers[node_id].node

    def step(self, node_id):
        """What a driver does after it has told a node something."""
        server = self.servers[node_id]
        node, output = server.node, server.node.take_output()
        server.save(output)
        self.in_flight += output.messages
        if node.leader and self._leaders.setdefault(node.term, node_id) != node_id:
            raise Violation(f"term {node.term} has two leaders")
        if (vote := node.ballot.voted_for) is not None:
            first = self._votes.setdefault((node.incarnation, node.term), vote)
            if first != vote:
                raise Violation(f"node {node_id} voted twice in term {node.term}")
        if output.restored:
            server.applied, server.applied_index = output.restored.data, output.restored.index
            self.counts["restored"] += bool(output.restored.index)
            if output.restored.index and self.chosen[server.applied_index][1] != server.applied:
                raise Violation(f"node {node_id} has a snapshot that the log never led to")
        for server.applied_index, entry in output.committed:
            server.applied += entry.command + b","
            if self.chosen.setdefault(server.applied_index, (entry, server.applied))[0] != entry:
                raise Violation(f"two entries were committed at index {server.applied_index}")
        self._finish_reads(server)

    def start_read(self, node_id):
        leader = self[node_id].leader
        self.servers[node_id].reads.append((leader, leader.start_read(), len(self.chosen)))

    def _finish_reads(self, server):
        while server.reads:
            leader, ticket, committed_before = server.reads[0]
            if leader is server.node.leader:
                if not leader.may_read(ticket):
                    return
                self.counts["reads"] += 1
                if server.applied_index < committed_before:
                    raise Violation(f"node {server.id} answered a read from a stale state")
            del server.reads[0]

    def deliver(self, target, message):
        if self[target].is_from_rival(message):
            raise Violation(f"node {target} takes its leader for another quorum's")
        self[target].receive(message, self.now)
        self.step(target)

    def settle(self, passes=lambda target, message: True):
        """Deliver messages in order until there are none, but for those that are dropped."""
        while self.in_flight:
            target, message = self.in_flight.pop(0)
            if passes(target, message):
                self.deliver(target, message)

    def tick(self, node_id):
        self[node_id].tick(self.now)
        self.step(node_id)

    def run_for(self, seconds, passes=lambda target, message: True):
        end = self.now + seconds
        while self.now < end:
            self.now += 0.05
            for node_id in self.servers:
                self.tick(node_id)
                self.settle(passes)

    def elect(self, node_id, passes=lambda target, message: True):
        """Once the last leader's followers have stopped waiting for it."""
        self.now += 2 * TIMEOUT
        self[node_id].campaign(self.now)
        self.step(node_id)
        self.settle(passes)

    def propose(self, node_id, command, passes=lambda target, message: True):
        index = self[node_id].leader.propose(command)
        self.step(node_id)
        self.settle(passes)
        return index

    def leader(self):
        leaders = [server.node for server in self.servers.values() if server.node.leader]
        return max(leaders, key=lambda node: node.term, default=None)


def among(*nodes):
    return lambda target, message: {target, message.sender} <= set(nodes)
