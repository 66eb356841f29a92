"""The faults. Each is a generator that breaks something, yields seconds to wait, and heals it.

A seed fixes the kinds, roles and durations. Who holds a role at that moment is up to the cluster.
"""

from tests.support.chaos.clients import TOPIC
from tests.support.chaos.network import CLIENTS, Cut
from tests.support.chaos.testbed import PARTITIONS, partitions_of

SESSION_S = 2.0
WORKER_SESSION_S = 3.0


def kill_broker(bed, rng, announce):
    return _kill(*_choose_broker(bed, rng), rng.uniform(0, 1.5), announce)


def pause_broker(bed, rng, announce):
    return _pause(*_choose_broker(bed, rng), _around_a_session(rng), announce)


def restart_broker(bed, rng, announce):
    brokers, label = _choose_broker(bed, rng)
    for broker in brokers:
        announce(f"SIGTERM {label}")
        broker.terminate()
        while broker.is_stopping:
            yield 0.05
        yield rng.uniform(0, 0.5)
        broker.start()


def kill_all_brokers(bed, rng, announce):
    brokers = rng.sample(list(bed.brokers.values()), len(bed.brokers))
    announce("SIGKILL every broker")
    for broker in brokers:
        broker.pause()  # so that none outlives another long enough to react
    for broker in brokers:
        broker.kill()
    for broker in brokers:
        yield rng.uniform(0, 0.7)
        broker.start()


def kill_zookeeper(bed, rng, announce):
    return _kill(*_choose_zookeeper(bed, rng), rng.uniform(0, 1.5), announce)


def pause_zookeeper(bed, rng, announce):
    return _pause(*_choose_zookeeper(bed, rng), _around_a_session(rng), announce)


def zookeeper_away(bed, rng, announce):
    count = rng.choice([2, 3])
    seconds = SESSION_S * rng.uniform(1.2, 1.8)
    victims = rng.sample(bed.zookeepers, count)
    label = ", ".join(map(str, victims))
    return rng.choice([_kill, _pause])(victims, label, seconds, announce)


def partition_broker(bed, rng, announce):
    victims, label = _choose_broker(bed, rng)
    peers = [broker.name for broker in bed.brokers.values() if broker not in victims]
    zookeepers = [zookeeper.name for zookeeper in bed.zookeepers]
    far_sides = {
        "everything": [*peers, *zookeepers, CLIENTS],
        "all but the clients": [*peers, *zookeepers],  # It goes on being offered writes.
        "the other brokers": peers,
        "one broker": [rng.choice(peers)],
        "ZooKeeper": zookeepers,
        "the clients": [CLIENTS],
    }
    return _partition(bed, rng, victims, label, far_sides, announce)


def partition_zookeeper(bed, rng, announce):
    victims, label = _choose_zookeeper(bed, rng)
    peers = [zookeeper.name for zookeeper in bed.zookeepers if zookeeper not in victims]
    brokers = [broker.name for broker in bed.brokers.values()]
    far_sides = {"everything": peers + brokers, "its ensemble": peers, "the brokers": brokers}
    return _partition(bed, rng, victims, label, far_sides, announce)


def kill_worker(bed, rng, announce):
    return _kill(*_choose(bed.workers, [], "", rng), _around_a_worker_session(rng), announce)


def pause_worker(bed, rng, announce):
    return _pause(*_choose(bed.workers, [], "", rng), _around_a_worker_session(rng), announce)


WORKER_FAULTS = [kill_worker, pause_worker]
PROCESS_FAULTS = {
    kill_broker: 4,
    pause_broker: 3,
    restart_broker: 2,
    kill_all_brokers: 1,
    kill_zookeeper: 1,
    pause_zookeeper: 1,
    zookeeper_away: 1,
}
NETWORK_FAULTS = {partition_broker: 6, partition_zookeeper: 1}


def _kill(servers, label, seconds, announce):
    if servers:
        announce(f"SIGKILL {label} for {seconds:.1f} s")
        for server in servers:
            server.kill()
        yield seconds
        for server in servers:
            server.start()


def _pause(servers, label, seconds, announce):
    if servers:
        announce(f"SIGSTOP {label} for {seconds:.1f} s")
        for server in servers:
            server.pause()
        yield seconds
        for server in servers:
            server.resume()


def _partition(bed, rng, victims, label, far_sides, announce):
    far_side = rng.choice(list(far_sides))
    arrow = rng.choice(["<->", "<->", "->", "<-"])
    rejects = rng.random() < 0.4
    only_calls = rng.random() < 0.5 and arrow != "<->"
    seconds = _around_a_session(rng)
    for victim in victims:
        outward = [(victim.name, host) for host in far_sides[far_side]]
        inward = [(host, victim.name) for host in far_sides[far_side]]
        pairs = {"<->": outward + inward, "->": outward, "<-": inward}[arrow]
        cuts = [Cut(source, target, rejects, only_calls) for source, target in pairs]
        what = f"{'reject' if rejects else 'drop'} {'calls' if only_calls else 'packets'}"
        announce(f"{what} {label} {arrow} {far_side} for {seconds:.1f} s")
        bed.network.cut(cuts)
        yield seconds
        bed.network.mend(cuts)


def _around_a_session(rng):
    """Some end before the session does, some as it expires, and most well after."""
    return SESSION_S * rng.triangular(0.2, 2.2, 1.5)


def _around_a_worker_session(rng):
    return WORKER_SESSION_S * rng.choice([0.1, 1.4]) * rng.uniform(0.7, 1)


def _choose_broker(bed, rng):
    role, index = rng.choice(["leader", "follower", "controller"]), rng.choice(PARTITIONS)
    holders = []
    if view := bed.view():
        leaders = [p.leader_id for p in partitions_of(view, TOPIC) if p.partition_index == index]
        holders = {
            "leader": leaders,
            "follower": [id_ for id_ in bed.brokers if id_ not in leaders],
            "controller": [view.controller_id],
        }[role]
    holders = [broker for id_, broker in bed.brokers.items() if id_ in holders]
    role = role if role == "controller" else f"{role} of {index}"
    return _choose(bed.brokers.values(), holders, role, rng)


def _choose_zookeeper(bed, rng):
    role = rng.choice(["leader", "follower"])
    holders = [each for each in bed.zookeepers if each.is_up and each.mode() == role]
    return _choose(bed.zookeepers, holders, role, rng)


def _choose(servers, holders, role, rng):
    """A holder of the role, else any server that is up, else none. Also a label for it."""
    draw = rng.random()  # Exactly one, so that later draws do not depend on who is up.
    for candidates, suffix in (holders, f" ({role})"), (servers, ""):
        if up := [server for server in candidates if server.is_up]:
            victim = up[int(draw * len(up))]
            return [victim], f"{victim}{suffix}"
    return [], ""
