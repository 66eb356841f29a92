"""Random histories of a `Bench`: messages lost, doubled and late; crashes; members that change."""

from kafkalite.net.network import Address
from kafkalite.store.raft.messages import Member
from tests.support.history import Violation
from tests.support.raft.bench import TIMEOUT, Bench


class Storm:
    def __init__(self, seed):
        self.bench = Bench(count=[3, 3, 5, 1, 4, 2][seed % 6], seed=seed, spares=seed % 3)
        self._rng, self._apart, self._late = self.bench.rng, set(), []
        self._wiped = None

    def run(self, steps):
        bench, rng = self.bench, self._rng
        bench.run_for(rng.choice([0, 1]))
        actions = {self._deliver: 60, self._pass_time: 8, self._lead: 8, self._campaign: 1}
        rare = self._split, self._crash, self._compact, self._change, self._wipe, self._hand_over
        actions |= {each: rng.choice([0, 0.3, 2]) for each in rare}
        for action in rng.choices(list(actions), list(actions.values()), k=steps):
            node = bench[rng.choice(list(bench.servers))]
            action(node)
            bench.step(node.id)
        self._check_recovery()
        return bench.counts

    def _deliver(self, _):
        flying, rng = self.bench.in_flight, self._rng
        if self._late and rng.random() < 0.02:
            self.bench.deliver(*self._late.pop(rng.randrange(len(self._late))))
        elif flying:
            target, message = sent = flying.pop(min(int(rng.expovariate(0.7)), len(flying) - 1))
            if rng.random() < 0.05:
                self._late.append(sent)
            if (target in self._apart) == (message.sender in self._apart) and rng.random() < 0.95:
                self.bench.deliver(target, message)

    def _pass_time(self, node):
        self.bench.now += self._rng.choice([0.05, 0.3]) * TIMEOUT
        for other in self.bench.servers:
            if self._rng.random() < 0.7:  # The others are paused.
                self.bench.tick(other)

    def _campaign(self, node):
        if not node.leader:
            node.campaign(self.bench.now, is_trial=False, is_handover=True)

    def _lead(self, _):
        for server in self.bench.servers.values():
            if (leader := server.node.leader) and leader.successor is None:
                if self._rng.random() < 0.5:
                    leader.propose(b"%d" % self._rng.getrandbits(20))
                else:
                    self.bench.start_read(server.id)
                self.bench.step(server.id)

    def _split(self, _):
        self._apart = {each for each in self.bench.servers if self._rng.random() < 0.35}

    def _crash(self, node):
        self.bench.servers[node.id].restart()

    def _compact(self, node):
        self.bench.servers[node.id].compact()

    def _hand_over(self, node):
        if node.leader and (successor := node.leader.best_successor()):
            node.hand_over(successor, self.bench.now)

    def _change(self, _):
        node, bench = self.bench.leader(), self.bench
        if self._wiped or not (node and node.leader.may_change_members):
            return
        other = bench[self._rng.choice(list(bench.servers))]
        if other.id not in node.log.members:
            member = Member(Address("node", other.id), other.incarnation, is_voter=False)
            node.leader.change_member(other.id, member, bench.now)
        elif node.log.voters != [other.id]:
            node.leader.change_member(other.id, None, bench.now)
        bench.counts["changes"] += 1
        bench.step(node.id)

    def _wipe(self, node):
        """Once in a run, and only where the others are a majority, or nothing could recover."""
        logs = [server.node.log for server in self.bench.servers.values()]
        is_agreed = all(log.members.keys() == self.bench.founders.keys() for log in logs[:3])
        is_safe = is_agreed and len(self.bench.founders) > 2 and not self.bench.counts["changes"]
        if is_safe and not self._wiped and node.id in self.bench.founders:
            self._wiped = node.id
            self.bench.servers[node.id].format(self.bench.founders)
            self.bench.counts["wipes"] += 1

    def _check_recovery(self):
        bench = self.bench
        bench.run_for(10 * TIMEOUT)
        if not (node := bench.leader()):
            raise Violation("no leader was elected once the faults had ended")
        index = bench.propose(node.id, b"last")
        bench.run_for(TIMEOUT)
        for each, member in node.log.members.items():
            if bench.servers[each].applied_index < index or not member.is_voter:
                raise Violation(f"node {each} has not caught up")
        bench.counts.update(entries=index, terms=node.term)
