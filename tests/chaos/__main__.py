"""Breaks a cluster of real processes while clients use it, then checks that nothing was lost."""

import argparse
import logging
import math
import random
import statistics
import time

from tests.chaos.faults import SESSION_S, WORKER_SESSION_S
from tests.chaos.schedule import Schedule
from tests.support.chaos import evidence
from tests.support.chaos.clients import TOPIC
from tests.support.chaos.copier import COPIES
from tests.support.chaos.streams import Bank
from tests.support.chaos.testbed import PATIENCE_S, Testbed
from tests.support.chaos.workload import Workload
from tests.support.chaos.workspace import show_progress, workspace

DEFAULT_FAULTS = 60
MAX_S_PER_FAULT = 20

BROKER_SETTINGS = {
    "zookeeper.session.timeout.ms": int(SESSION_S * 1000),
    "broker.session.timeout.ms": int(SESSION_S * 1000),  # the same, in KRaft mode
    "zookeeper.connection.timeout.ms": 120_000,  # A broker may start while ZooKeeper is away.
    "min.insync.replicas": 2,
    "group.min.session.timeout.ms": 1000,
    # Short enough for ISRs to shrink, leaders to return and checkpoints to fall inside faults.
    "replica.lag.time.max.ms": 2000,
    "leader.imbalance.check.interval.seconds": 3,
    "log.flush.offset.checkpoint.interval.ms": 7000,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    # Replicas are compared batch by batch, and each would compact at a time of its own.
    "transaction.state.log.segment.bytes": 1024**3,
    "offsets.topic.segment.bytes": 1024**3,
}
TOPIC_SETTINGS = {"segment.bytes": str(64 * 1024)}

logger = logging.getLogger("tests.chaos")


def main():
    parser = argparse.ArgumentParser(prog="./run chaos", description=__doc__)
    parser.add_argument("--seed", type=int, metavar="N", help="picks the faults; default: random")
    parser.add_argument(
        "--faults", type=int, metavar="N", help=f"stop after N faults; default: {DEFAULT_FAULTS}"
    )
    parser.add_argument(
        "--minutes", type=float, metavar="N", help="start no faults after N minutes"
    )
    parser.add_argument("--kraft", action="store_true", help="voters in place of ZooKeeper")
    arguments = parser.parse_args()
    if not all(each is None or 0 < each < 1e6 for each in (arguments.faults, arguments.minutes)):
        parser.error("--faults and --minutes must be above 0 and below a million")
    seed = random.randrange(10**6) if arguments.seed is None else arguments.seed
    faults = arguments.faults or (math.inf if arguments.minutes else DEFAULT_FAULTS)
    seconds = arguments.minutes * 60 if arguments.minutes else math.inf

    limit_s = min(seconds, faults * MAX_S_PER_FAULT) + 5 * PATIENCE_S
    with workspace("chaos", limit_s) as directory:
        show_progress(logger)
        logger.info("seed %d, in %s", seed, directory)
        _run(directory, seed, faults, seconds, arguments.kraft)
    print("Nothing was lost, repeated, reordered or withdrawn, and no transaction was torn.")
    print("The stream application's results are exact.")


def _run(directory, seed, faults, seconds, kraft):
    start = time.monotonic()
    with Testbed(
        directory, zookeepers=3, broker_settings=BROKER_SETTINGS, tick_ms=200, kraft=kraft
    ) as bed:
        if not bed.network.can_cut:
            logger.info("on loopback, and without partitions: %s", bed.network.reason)
        brokers = list(bed.brokers.values())
        bed.up()
        bed.create_topic(TOPIC, TOPIC_SETTINGS)
        bed.create_topic(COPIES, TOPIC_SETTINGS)
        schedule = Schedule(bed, seed)

        def recover():
            workload.recover()
            evidence.check_logs(bed.servers if kraft else brokers)

        addresses = [broker.address for broker in brokers]
        bank = Bank(addresses, directory, "bank", TOPIC, session_timeout=WORKER_SESSION_S)
        with bank, Workload(bed) as workload:
            bed.workers = bank.workers
            bed.watched.append(bank)
            try:
                recover()
                bed.wait_out(lambda: None if bank.count_entries() else "no worker has begun", 0.5)
                schedule.run(faults, seconds, recover)
                _finish(bed, workload, bank)
            finally:
                _report(seed, schedule, workload, time.monotonic() - start)
        bed.converge()
        bed.wait_out(lambda: evidence.replica_difference(brokers), interval_s=0.5)
        bed.stop(*brokers)
        print(f"  {evidence.check_replicas(brokers)} batches, the same on every broker's disk")
        evidence.check_logs(bed.servers if kraft else brokers)


def _finish(bed, workload, bank):
    """The workers stop before the last check that no transaction is open."""
    workload.stop_writing()
    inputs, done = bank.inputs(), bank.count_entries()
    logger.info("stream workers processed %d of %d records during the faults", done, len(inputs))
    bed.wait_out(lambda: bank.find_difference(inputs), interval_s=1)
    bed.stop(*bank.workers)
    workload.finish()


def _report(seed, schedule, workload, seconds):
    counts = schedule.counts
    print(f"Seed {seed}: {counts.total()} faults in {seconds:.0f} s")
    print("  " + ", ".join(f"{kind} {count}" for kind, count in counts.most_common()))
    print(f"  {schedule.overlapping} began during another")
    print(f"  {schedule.worker_faults} more were kills and pauses of stream workers")
    if times := schedule.recoveries:
        print(f"  recovery: median {statistics.median(times):.1f} s, worst {max(times):.1f} s")
    print(workload.summary(), flush=True)


if __name__ == "__main__":
    main()
