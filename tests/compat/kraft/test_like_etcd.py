"""The same scenarios give the same terms, leaders, logs and commits as on etcd's Raft.

Changes of members are left out: here one is in force once it is in the log, as in the paper, and in
etcd once it is applied.
"""

import random

from kafkalite.store.raft.messages import Append, AppendReply
from tests.support.raft import judges
from tests.support.raft.bench import TIMEOUT, Bench

LOST = {"entries": Append, "replies": AppendReply, "": ()}


def step(action, node, among, other=0, lose=""):
    return {"action": action, "node": node, "other": other, "among": list(among), "lose": lose}


def scenario(count, *steps):
    """The first election is heard by all, as ours requires."""
    return {"nodes": count, "steps": [step("campaign", 1, range(1, count + 1)), *steps]}


SCRIPTED = [
    # A node that comes back with a shorter log neither wins nor disturbs.
    scenario(3, step("propose", 1, [1, 2]), step("campaign", 3, [1, 2, 3])),
    # A leader in a minority steps down, and its entry is replaced.
    scenario(
        5,
        step("propose", 1, [1, 2]),
        step("campaign", 3, [3, 4, 5]),
        step("propose", 3, [1, 2, 3, 4, 5]),
    ),
    # The paper's figure 8.
    scenario(
        5,
        step("propose", 1, [1, 2]),
        step("campaign", 5, [3, 4, 5], lose="entries"),
        step("campaign", 1, [1, 2, 3]),
        step("campaign", 1, [1, 2, 3], lose="replies"),
        step("campaign", 5, [2, 3, 4, 5]),
        step("campaign", 5, [2, 3, 4, 5]),
    ),
    # A handover to a node that is behind, and one to a node that is away.
    scenario(3, step("propose", 1, [1, 2]), step("hand over", 1, [1, 2, 3], other=3)),
    scenario(3, step("hand over", 1, [1, 2], other=3), step("propose", 1, [1, 2, 3])),
]


def generated(seed):
    rng = random.Random(seed)
    nodes, steps, likely = range(1, rng.choice([3, 3, 4, 5]) + 1), [], 1
    for _ in range(25):
        action = rng.choice(["campaign", "campaign", "propose", "propose", "restart", "hand over"])
        node = likely if action in ("propose", "hand over") else rng.choice(nodes)
        other = rng.choice([each for each in nodes if each != node])
        among = [each for each in nodes if each == node or rng.random() < 0.75]
        steps.append(step(action, node, among, other, rng.choice(["", "", "", "", "entries"])))
        likely = {"campaign": node, "hand over": other}.get(action, likely)
    return scenario(len(nodes), *steps)


def play(given):
    bench, played = Bench(given["nodes"]), []
    for each in given["steps"]:
        play_step(bench, **each)
        nodes = [server.node for server in bench.servers.values()]
        played.append([state_of(node) for node in nodes])
    return played


def play_step(bench, action, node, other, among, lose):
    def passes(target, message):
        return {target, message.sender} <= set(among) and not isinstance(message.body, LOST[lose])

    if action == "campaign" and not bench[node].leader:
        bench.elect(node, passes)
    elif action == "restart":
        committed = bench[node].log.commit_index  # etcd stores it. Here a leader tells it again.
        bench.servers[node].restart()
        bench[node].log.commit_index = committed
    elif action == "propose" and bench[node].leader:
        bench.propose(node, b"x", passes)
    elif action == "hand over" and bench[node].leader:
        bench[node].hand_over(other, bench.now)
        bench.step(node)
        bench.settle(passes)
    # Two timeouts pass, but only for the leaders that this step is about.
    timed = {"restart": [], "hand over": sorted([node, other])}.get(action, [node])
    for leader in filter(None, (bench[each].leader for each in timed)):
        for follower in leader.followers.values():
            follower.heard_at = bench.now
    for _ in range(9):
        bench.now += TIMEOUT / 4
        for each in timed:
            if bench[each].leader:
                bench.tick(each)
                bench.settle(passes)


def state_of(node):
    log = [entry.term for entry in node.log.between(1, node.log.last_index)]
    commit = node.log.commit_index
    return {"term": node.term, "is_leader": bool(node.leader), "commit": commit, "log": log}


def test_scripted_and_generated_scenarios():
    scenarios = [*SCRIPTED, *map(generated, range(300))]
    theirs = judges.ask("etcd", scenarios)
    for number, (given, expected) in enumerate(zip(scenarios, theirs, strict=True)):
        for index, (states, etcds) in enumerate(zip(play(given), expected, strict=True)):
            assert states == etcds, f"scenario {number}, at {given['steps'][index]}"
    assert max(state["term"] for played in theirs for state in played[-1]) > 8
