"""All the clients ride through one kill, which takes their leader, both of their coordinators and
the controller at once."""

from concurrent.futures import ThreadPoolExecutor

from tests.compat.clients.program import Reader
from tests.compat.clients.witness import GROUP, TRANSACTION, pairs
from tests.support.wait import wait_until
from tests.support.wire import create_topic, stored_headers

BEFORE, DURING, AFTER = (pairs(label, 20) for label in ("before", "during", "after"))


class Ride:
    """One client's part. What goes wrong is kept for its own test, and the others go on."""

    def __init__(self, name, cluster, witness):
        self.topic = name
        self.error = None
        self._cluster, self._witness = cluster, witness

    def attempt(self, step, *arguments):
        try:
            if not self.error:
                getattr(self, step)(*arguments)
        except Exception as error:
            self.error = error

    def check(self):
        if self.error:
            raise self.error

    def hold(self, replicas):
        """Get something in flight, while nothing can be acknowledged."""


class Plain(Ride):
    """A producer with a batch in flight, and a member of a group."""

    def __init__(self, client, programs, cluster, witness):
        super().__init__(f"ride-{client.id}", cluster, witness)
        self._programs = lambda: (programs(client, 0), programs(client, 1))
        self._background = ThreadPoolExecutor(1)

    def prepare(self, replicas):
        create_topic(self._cluster, self.topic, [replicas])
        self.group = self._witness.name_coordinated_by(replicas[0], GROUP, self.topic)
        self._writer, reading = self._programs()
        self._writer("producer", "none")
        self.offsets = self._writer.send(self.topic, 0, BEFORE)
        self._reader = Reader(reading, self.topic, self.group)
        wait_until(lambda: self._reader.records, "the consumer to read")

    def hold(self, replicas):
        # The next leader gets the batch, so it has to know the retry for what it is.
        self._unanswered = self._background.submit(self._writer.send, self.topic, 0, DURING)
        wait_until(
            lambda: (
                stored_headers(self._cluster, replicas[1], self.topic)[-1].last_offset
                >= len(BEFORE)
            ),
            "the next leader to copy a batch",
        )
        assert not self._unanswered.done(), self._unanswered.result()

    def finish(self):
        self.offsets += self._unanswered.result()
        self.offsets += self._writer.send(self.topic, 0, AFTER)
        self.stored = self._witness.records(self.topic)
        wait_until(lambda: self.stored[-1] in self._reader.records, "the consumer to catch up", 60)
        self.read = self._reader.stop()
        self._reader.program("commit-offset", self.topic, 0, len(self.stored))


class Transactional(Ride):
    """A transaction that is open."""

    def __init__(self, client, programs, cluster, witness):
        super().__init__(f"ride-transaction-{client.id}", cluster, witness)
        self._program = lambda: programs(client, 2)
        self._keeps_coordinator = client.why_not("changing transaction coordinator")

    def prepare(self, replicas):
        create_topic(self._cluster, self.topic, [replicas])
        coordinator = replicas[1] if self._keeps_coordinator else replicas[0]
        self.id = self._witness.name_coordinated_by(coordinator, TRANSACTION, self.topic)
        self._writer = self._program()
        self._writer("producer", "none", self.id)
        self._writer("begin")
        self._writer.send(self.topic, 0, BEFORE)
        self._witness.wait_until_stored(self.topic, 0, BEFORE)

    def finish(self):
        self._writer.send(self.topic, 0, AFTER)
        self._writer("commit")


def kill_under(rides, cluster):
    victim = cluster.controller()
    replicas = [victim, *(id_ for id_ in cluster.broker_ids if id_ != victim)]

    def everyone(step, *arguments):
        with ThreadPoolExecutor(len(rides)) as pool:
            for ride in rides:
                pool.submit(ride.attempt, step, *arguments)

    everyone("prepare", replicas)
    cluster.pause(replicas[2])  # which holds back the acknowledgements
    everyone("hold", replicas)
    cluster.kill(victim)
    cluster.resume(replicas[2])
    everyone("finish")
    cluster.start(victim)
