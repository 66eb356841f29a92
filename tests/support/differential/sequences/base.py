"""What all sequences share: the drawing of steps, versions, names and records."""

import itertools
import random

from kafkalite.broker.coordination.placement import java_hash
from kafkalite.protocol.messages import create_topics as creation
from kafkalite.protocol.messages import fetch as fetching
from kafkalite.protocol.messages import list_offsets as listing
from kafkalite.protocol.messages.common import TopicIndexes
from kafkalite.protocol.messages.describe_producers import (
    DESCRIBE_PRODUCERS,
    DescribeProducersRequest,
)
from kafkalite.protocol.messages.produce import PRODUCE
from kafkalite.protocol.records import Record
from tests.support.differential.side import GROUP, controller
from tests.support.wire import MB, now_ms, produce_request

BROKERS = (1, 2, 3)
TIMEOUT_MS = 25_000
UNKNOWN_ID = bytes(range(1, 17))
_MAX_STEPS = 5000


def step(weight):
    """Marks a method as one that the sequence draws from."""

    def mark(method):
        method.weight = weight
        return method

    return mark


class Sequence:
    apis = ()  # it goes on until Kafka has both served and refused each version of these
    steps = 300  # or for this long, if that is longer

    def __init__(self, pair, seed=0):
        self.pair = pair
        self.rng = random.Random(f"{type(self).__name__} {seed}")
        self.epoch_ms = now_ms() - 3_600_000  # recent enough for retention to leave records alone
        self._numbers = itertools.count()

    def set_up(self):
        """Make what the steps need."""

    def tear_down(self):
        """End what would outlive the topics, which the pair deletes."""

    def possible_outcomes(self, api, version):
        return {"served", "refused"}

    def run(self):
        """It stops at the first difference, after which the clusters may no longer be alike."""
        self.set_up()
        methods = [getattr(self, name) for name in dir(type(self))]
        steps = [method for method in methods if hasattr(method, "weight")]
        for count in itertools.count():
            unseen = {api: versions for api in self.apis if (versions := self._unseen(api))}
            if self.pair.unexplained or (count >= self.steps and not unseen):
                break
            assert count < _MAX_STEPS, f"not both served and refused: {unseen}"
            self.rng.choices(steps, [method.weight for method in steps])[0]()
        self.tear_down()

    def _unseen(self, api):
        seen = self.pair.outcomes
        return [v for v in api.versions if self.possible_outcomes(api, v) - seen[api, v]]

    def version(self, api, since=0):
        """Most often one that has not had both outcomes yet."""
        unseen = [version for version in self._unseen(api) if version >= since]
        if unseen and self.chance(0.7):
            return self.pick(*unseen)
        return self.pick(*(version for version in api.versions if version >= since))

    def call(self, api, request, to=None, version=None, **options):
        version = self.version(api) if version is None else version
        to = self.pick(*sorted(self.pair.kafka.addresses)) if to is None else to
        return self.pair.call(api, request, version, to, **options)

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, *choices):
        return self.rng.choice(choices)

    def mostly(self, usual, *unusual):
        return self.pick(*unusual) if self.chance(0.12) else usual

    def some(self, choices, most=3):
        choices = list(choices)
        return self.rng.sample(choices, min(self.pick(1, *range(1, most + 1)), len(choices)))

    def name(self):
        return f"{self.pair.prefix}{next(self._numbers):04}"

    def neighbours(self, count, kind=GROUP, stem=None):
        """New names that share a coordinator on each side, so that one request can name them."""
        homes, stem = len(self.pair.kafka.home_leaders(kind)), stem or self.name()
        names = (f"{stem}-{number:03}" for number in itertools.count())
        names = list(itertools.islice((n for n in names if not java_hash(n) % homes), count))
        for side in self.pair.sides:
            side.wait_for_coordinator(names[0], kind)
        return names

    def replicas(self, count=None):
        return self.rng.sample(BROKERS, count or self.pick(1, 2, 3))

    def create_topic(self, on, config=None):
        """Returns the topic as Kafka describes it."""
        name = self.name()
        assignments = [creation.CreatableReplicaAssignment(*item) for item in enumerate(on)]
        configs = [creation.CreatableTopicConfig(*item) for item in (config or {}).items()]
        wanted = creation.CreatableTopic(name, -1, -1, assignments, configs)
        request = creation.CreateTopicsRequest([wanted], TIMEOUT_MS)
        self.pair.call(creation.CREATE_TOPICS, request, 7, controller)
        return self.wait_for_topic(name)

    def wait_for_topic(self, name, partitions=1):
        self.pair.ours.wait_for_topic(name, partitions)
        return self.pair.kafka.wait_for_topic(name, partitions)

    def records(self, keyed=False):
        def record(offset):
            key = self.rng.randbytes(3) if keyed or self.chance(0.5) else None
            value = self.mostly(self.rng.randbytes(self.rng.randrange(60)), None, b"", b"x" * 300)
            headers = self.mostly([], [("h", b"1")], [("h", None), ("é", b"")])
            return Record(offset, self.epoch_ms + self.rng.randrange(10_000), key, value, headers)

        return [record(offset) for offset in range(self.rng.randint(1, 4))]

    def write(self, topic, index, batch, transactional_id=None):
        """Produce to a partition's leader. Returns the error code."""
        request = produce_request(topic.name, batch, index, timeout_ms=TIMEOUT_MS)
        request.transactional_id = transactional_id
        leader = topic.partitions[index].leader_id
        reply = self.call(PRODUCE, request, leader, self.version(PRODUCE, since=3))
        return reply.responses[0].partition_responses[0].error_code

    def describe_producers(self, topic):
        indexes = self.some(self.mostly(range(len(topic.partitions)), [0, 9]))
        wanted = TopicIndexes(self.mostly(topic.name, self.name(), "a b"), indexes)
        leader = topic.partitions[0].leader_id
        self.call(DESCRIBE_PRODUCERS, DescribeProducersRequest([wanted]), leader)

    def read(self, topic, index, offset=0, isolation=0, by_time=True):
        """Fetch from a partition's leader, and ask it where the partition ends."""
        leader = topic.partitions[index].leader_id
        wanted = [fetching.FetchPartition(index, -1, offset, partition_max_bytes=MB)]
        topics = [fetching.FetchTopic(topic.name, topic.topic_id, wanted)]
        request = fetching.FetchRequest(isolation_level=isolation, topics=topics)
        self.call(fetching.FETCH, request, leader, self.version(fetching.FETCH, since=10))
        times = (listing.MAX_TIMESTAMP, self.epoch_ms + 9000) if by_time else ()
        time = self.pick(listing.LATEST_TIMESTAMP, listing.LATEST_TIMESTAMP, *times)
        ends = [
            listing.ListOffsetsTopic(topic.name, [listing.ListOffsetsPartition(index, -1, time)])
        ]
        request = listing.ListOffsetsRequest(-1, isolation, ends)
        self.call(listing.LIST_OFFSETS, request, leader, self.pick(7, 8, 9))


def by_topic(entries):
    """Turns pairs of a topic and something of one partition into the nesting that requests use."""
    topics = {}
    for topic, entry in entries:
        topics.setdefault(topic, []).append(entry)
    return topics.items()
