"""What the loss of a broker costs a client, with brokers and client on their default settings."""

import contextlib
import logging
import random
import time
from pathlib import Path

from confluent_kafka import ElectionType

from kafkalite.broker.metadata import config_keys
from kafkalite.system.properties import read_properties
from tests.bench.rows import Row, median_row, worst_row
from tests.bench.traffic import TOPIC, Member, Writer, read_back
from tests.support.chaos.network import CLIENTS, Cut
from tests.support.chaos.testbed import ASSIGNMENT, PARTITIONS, PATIENCE_S, Testbed, partitions_of

_SESSION_S = int(config_keys.SESSION_TIMEOUT_MS.default) / 1000
_SAMPLE = Path(__file__).parents[2] / "deploy" / "zookeeper.properties"

logger = logging.getLogger(__name__)


def measure(directory, *, quick):
    kills, silences, rolls = (3, 2, 1) if quick else (20, 6, 3)
    # One ZooKeeper with the sample file's tick, as kl-cluster runs it.
    with Testbed(directory, zookeepers=1, broker_settings={}, tick_ms=500) as bed:
        bed.up()
        bed.create_topic(TOPIC, {"min.insync.replicas": "2"})

        # A broker leads some partitions and follows the rest, so one kill serves two rows.
        led, followed = zip(*(_kill(bed, controller=False) for _ in range(kills)), strict=True)
        yield from _kill_rows("a leader", led)
        yield from _kill_rows("a follower", followed)
        yield from _kill_rows(
            "the controller", [max(_kill(bed, controller=True)) for _ in range(kills)]
        )
        samples = [_kill_coordinator(bed) for _ in range(kills)]
        yield worst_row("SIGKILL of a coordinator to the next read and commit", samples, 2)

        for name, silence in ("Paused", _paused), ("Cut-off", _cut_off):
            name = f"{name} leader to a write through its successor"
            if silence is _cut_off and not bed.network.can_cut:
                yield Row(f"{name}, worst", None, "s", _SESSION_S + 2, bed.network.reason)
                continue
            samples = [_replace(bed, silence, controller=n % 2 == 1) for n in range(silences)]
            yield worst_row(name, samples, _SESSION_S + 2)

        yield _roll(bed, rolls)


def measure_lost_host(directory, *, quick):
    """Three ZooKeepers with the three-host sample's timing. Their leader goes with the broker."""
    sample = read_properties(_SAMPLE)
    timing = {name: sample[name].value for name in ("tickTime", "initLimit", "syncLimit")}
    with Testbed(directory / "host", zookeepers=3, broker_settings={}, tick_ms=500) as bed:
        name = "Lost host with ZooKeeper's leader to a write through its successor"
        if not bed.network.can_cut:
            yield Row(f"{name}, worst", None, "s", _SESSION_S + 2, bed.network.reason)
            return
        for zookeeper in bed.zookeepers:
            amend(zookeeper, timing)
        bed.up()
        bed.create_topic(TOPIC, {"min.insync.replicas": "2"})
        losses = range(2 if quick else 8)
        samples = [_replace(bed, _lost_with_zookeeper, controller=n % 2 == 1) for n in losses]
        yield worst_row(name, samples, _SESSION_S + 2)


def amend(server, settings):
    given = {name: each.value for name, each in read_properties(server.config).items()}
    server.configure(given | settings)


def _kill_rows(role, samples):
    name = f"SIGKILL of {role} to the next write"
    return median_row(name, samples, 1), worst_row(name, samples, 2)


def _kill(bed, *, controller):
    """The delay of the slowest partition that the victim led, and of the slowest it followed."""
    victim = _choose(bed, controller)
    with Writer(bed.client_settings()) as writer:
        warm_up(bed, writer)
        delays = delays_since(bed, writer, sigkill(bed.brokers[victim]))
    restore(bed)
    led = _led_by(victim)
    return max(delays[i] for i in led), max(delays[i] for i in PARTITIONS if i not in led)


def _kill_coordinator(bed):
    with Writer(bed.client_settings()), Member(bed.client_settings()) as member:
        warm_up(bed, member)
        admin = bed.admin()
        group = admin.describe_consumer_groups([member.group])[member.group].result(PATIENCE_S)
        del admin
        delays = delays_since(bed, member, sigkill(bed.brokers[group.coordinator.id]))
    restore(bed)
    return max(delays.values())


def _replace(bed, silence, *, controller):
    """The write is a new client's. An older one waits on the silent broker for its own timeout."""
    victim = _choose(bed, controller)
    others = [broker for id_, broker in bed.brokers.items() if id_ != victim]

    def still_leads():
        views = [broker.view() for broker in others]
        if all(views) and not any(victim in _leaders(view) for view in views):
            return None
        return f"broker {victim} still leads"

    time.sleep(random.uniform(0, _SESSION_S / 3))  # anywhere between two of its heartbeats
    start = time.monotonic()
    with silence(bed, bed.brokers[victim]):
        bed.wait_out(still_leads)
        with Writer(bed.client_settings(others)) as writer:
            delays = delays_since(bed, writer, start)
    restore(bed)
    return max(delays.values())


@contextlib.contextmanager
def _paused(bed, broker):
    broker.pause()
    yield
    broker.resume()


@contextlib.contextmanager
def _cut_off(bed, broker):
    hosts = [CLIENTS, *(server.name for server in bed.servers if server is not broker)]
    cuts = [cut for host in hosts for cut in (Cut(broker.name, host), Cut(host, broker.name))]
    bed.network.cut(cuts)
    yield
    bed.network.mend(cuts)


@contextlib.contextmanager
def _lost_with_zookeeper(bed, broker):
    lost = broker, next(each for each in bed.zookeepers if each.mode() == "leader")
    for server in lost:
        bed.network.unplug(server.name)
    for server in lost:
        server.kill()
    yield
    for server in lost:
        bed.network.plug_in(server.name)
    bed.up()


def _roll(bed, rolls):
    with Writer(bed.client_settings()) as writer:
        warm_up(bed, writer)
        for broker in [*bed.brokers.values()] * rolls:
            logger.info("SIGTERM %s", broker)
            bed.stop(broker)
            restore(bed)
    failed = writer.sent - (writer.acknowledged & read_back(bed))
    note = f"of {len(writer.sent)}; the slowest took {writer.longest_wait():.2f} s"
    return Row("Rolling restart, writes failed or lost", len(failed), "writes", 0, note)


def sigkill(broker):
    logger.info("SIGKILL %s", broker)
    start = time.monotonic()
    broker.kill()
    return start


def _choose(bed, controller):
    holder = bed.view().controller_id
    return holder if controller else random.choice([id_ for id_ in bed.brokers if id_ != holder])


def warm_up(bed, traffic):
    delays_since(bed, traffic, time.monotonic())
    time.sleep(random.uniform(1, 2))  # librdkafka has timers of a second, so vary the phase


def delays_since(bed, traffic, since):
    def stalled():
        waiting = [index for index in PARTITIONS if traffic.delay(since, index) is None]
        return waiting and f"nothing has got through on partitions {waiting}"

    bed.wait_out(stalled)
    return {index: traffic.delay(since, index) for index in PARTITIONS}


def restore(bed):
    """Bring every broker back, in sync and leading its own partitions."""
    for broker in bed.brokers.values():
        broker.start()
    preferred = [replicas[0] for replicas in ASSIGNMENT]

    def misplaced():
        bed.converge()
        if _leaders(bed.view()) == preferred:
            return None
        admin = bed.admin()
        admin.elect_leaders(ElectionType.PREFERRED).result(PATIENCE_S)
        return "leadership has not returned"

    bed.wait_out(misplaced)


def _leaders(view):
    partitions = sorted(partitions_of(view, TOPIC), key=lambda each: each.partition_index)
    return [partition.leader_id for partition in partitions]


def _led_by(broker_id):
    return [index for index in PARTITIONS if ASSIGNMENT[index][0] == broker_id]
