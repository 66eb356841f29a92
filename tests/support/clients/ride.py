"""All the clients ride through one kill, which takes their leader, both of their coordinators and
the controller at once."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

from kafkalite.protocol.messages.find_coordinator import GROUP_KEY, TRANSACTION_KEY
from tests.support.clients.program import Reader, RefusedError
from tests.support.clients.witness import pairs
from tests.support.wait import wait_until
from tests.support.wire import create_topic, stored_headers

BEFORE, DURING, AFTER = (pairs(label, 20) for label in ("before", "during", "after"))


class Ride:
    """One client's part. What goes wrong is kept for its own test, and the others go on."""

    def __init__(self, client, cluster, witness):
        self.topic = f"ride-{type(self).__name__.lower()}-{client.id}"
        self.error = None
        self._client, self._cluster, self._witness = client, cluster, witness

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

    def start(self, programs):
        self._writer, self._reading = programs(self._client, 0), programs(self._client, 1)

    def prepare(self, replicas):
        create_topic(self._cluster, self.topic, [replicas])
        self.group = self._witness.name_coordinated_by(replicas[0], GROUP_KEY, self.topic)
        self._writer("producer", "none")
        self.offsets = self._writer.send(self.topic, 0, BEFORE)
        self._reader = Reader(self._reading, self.topic, self.group)
        wait_until(lambda: self._reader.records, "the consumer to read")

    def hold(self, replicas):
        # The next leader gets the batch, so it has to know the retry for what it is.
        self._unanswered = ThreadPoolExecutor(1).submit(self._writer.send, self.topic, 0, DURING)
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
        wait_until(self._commit, "the consumer's commit")

    def _commit(self):
        # Some clients join their group anew after a kill, and cannot commit meanwhile.
        self._reading.poll()
        with contextlib.suppress(RefusedError):
            self._reading("commit-offset", self.topic, 0, len(self.stored))
        return self._witness.committed(self.group) == {0: len(self.stored)}


class Transactional(Ride):
    """A transaction that is open."""

    def start(self, programs):
        self._writer = programs(self._client, 2)
        self._writer("version")  # A transaction would time out while slower programs start.

    def prepare(self, replicas):
        create_topic(self._cluster, self.topic, [replicas])
        must_spare = self._client.why_not("changing transaction coordinator")
        coordinator = replicas[1] if must_spare else replicas[0]
        self.id = self._witness.name_coordinated_by(coordinator, TRANSACTION_KEY, self.topic)
        self._writer("producer", "none", self.id)
        self._writer("begin")
        self._writer.send(self.topic, 0, BEFORE)
        self._witness.wait_until_stored(self.topic, 0, BEFORE)

    def finish(self):
        self._writer.send(self.topic, 0, AFTER)
        self._writer("commit")


def kill_under(rides, programs, cluster):
    victim = cluster.controller()
    replicas = [victim, *(id_ for id_ in cluster.broker_ids if id_ != victim)]

    def everyone(step, *arguments):
        with ThreadPoolExecutor(len(rides)) as pool:
            for ride in rides:
                pool.submit(ride.attempt, step, *arguments)

    everyone("start", programs)
    everyone("prepare", replicas)
    cluster.pause(replicas[2])  # which holds back the acknowledgements
    everyone("hold", replicas)
    cluster.kill(victim)
    cluster.resume(replicas[2])
    everyone("finish")
    cluster.start(victim)
