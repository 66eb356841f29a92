"""The coordinators' work beside Kafka's: transactions, offset commits and rebalances.

Every client waits for each answer before it asks again. A transaction writes a record to each of
two partitions, and a `read_committed` consumer must find them all. A commit holds the offsets of
six partitions, and the last must be fetched back. In a rebalance every member joins again at once,
with no wait for a heartbeat, and each of 100 partitions must go to exactly one of them.

Kafka refuses a transaction until the markers of the last are written, and the client then waits
20 ms, as Java's does. There are enough producers to keep the brokers busy all the same.
"""

from tests.bench.arena import against_kafka
from tests.bench.clusters import PARTITIONS


def _scenario(name, unit, command, partitions=PARTITIONS, **flags):
    def scenario(arena):
        def play(cluster):
            with cluster.topic(partitions) as topic:
                return cluster.drive(command, topic, duration=f"{arena.effort.seconds}s", **flags)

        played = arena.compare(play, "done_per_s")
        yield against_kafka(name, unit, played, "done_per_s", at_least=1)

    return scenario


SCENARIOS = {
    "compare/offset-commits": _scenario(
        "Offset commits of 50 groups", "commits/s", "commit", connections=50
    ),
    "compare/transactions": _scenario(
        "Transactions of 50 producers", "transactions/s", "transact", connections=50
    ),
    "compare/rebalance": _scenario(
        "Rebalances of 100 members", "rebalances/s", "rebalance", 100, members=100
    ),
}
