"""Every offset is in the files once, whatever happens between a commit and an upload."""

from collections import Counter

import pytest

from kafkalite.client import Offset
from kafkalite.connect._connectors.storage import cuts, survey
from kafkalite.connect._connectors.storage.settings import StorageSettings
from tests.support.storage.simulation import Killed, RangeSettings, World

SEEDS = range(64)
BY_TIME = {
    "partitioner.class": "TimeBasedPartitioner",
    "partition.duration.ms": 60_000,
    "path.format": "HH/mm",
}
LAYOUTS = [
    {},
    {"partitioner.class": "FieldPartitioner", "partition.field.name": "k"},
    BY_TIME,
    BY_TIME | {"timestamp.extractor": "Record"},
]


class Run:
    def __init__(self, seed, is_fencing=True):
        self.world = World(seed, 2, RangeSettings if seed // 4 % 2 else StorageSettings)
        self.world.is_fencing = is_fencing
        self.random, self.layout = self.world.random, LAYOUTS[seed % 4]
        self.tasks = []  # The last has the partitions. The others do not know it.

    def play(self):
        try:
            self.play_events()
        finally:
            counts = Counter(self.world.places())
            assert [place for place, count in counts.items() if count > 1] == [], "repeated"
        assert [place for place in self.world.expected() if place not in counts] == [], "lost"
        assert self.world.rejected == []

    def play_events(self):
        world = self.world
        world.failure_rate, world.kill_rate = 0.1, 0.05
        weights = {
            self.produce: 20,
            self.poll: 30,
            self.poll_old_task: 10,
            self.land: 12,
            self.wait: 8,
            self.replace: 6,
            self.kill: 3,
            self.stop: 1,
            self.compact: 5,
            self.add_marker: 4,
            self.reset: 1,
            self.make_topic_again: 0.5,
        }
        self.replace()
        for event in self.random.choices(list(weights), list(weights.values()), k=150):
            try:
                event()
            except Killed:
                self.kill()
        world.failure_rate = world.kill_rate = 0
        self.replace()
        self.tasks[-1].finish()
        for task in self.tasks:
            task.poll()
        world.land_all()

    def produce(self):
        self.world.produce(self.random.randint(1, 8), self.random.randrange(2), folders=6)

    def poll(self):
        self.tasks[-1].poll(self.random.randint(1, 20))

    def poll_old_task(self):
        self.random.choice(self.tasks).poll(self.random.randint(1, 20))

    def land(self):
        if self.world.uploads:
            self.world.land(self.random.choice(self.world.uploads))

    def wait(self):
        self.world.now += self.random.randint(1, 40_000)

    def replace(self):
        settings = {
            "flush.size": self.random.choice([3, 7, 20, 1000]),
            "rotate.interval.ms": self.random.choice([-1, 10_000]),
            "rotate.schedule.interval.ms": self.random.choice(["", 30_000]),
        }
        self.tasks = [*self.tasks[-2:], self.world.start(self.layout | settings)]

    def kill(self):
        """What it had sent may still arrive."""
        self.tasks.pop()
        self.replace()

    def stop(self):
        self.tasks[-1].sink.revoked(self.world.partitions)
        self.kill()

    def compact(self):
        log = self.random.choice(list(self.world.logs.values()))
        log[:] = [record for record in log if self.random.random() < 0.8]

    def add_marker(self):
        self.world.ends[self.random.choice(self.world.partitions)] += 1

    def reset(self):
        """Kafka allows it only when the connector has stopped."""
        self.tasks.clear()
        self.world.land_all()
        for partition, offset in list(self.world.committed.items()):
            self.world.committed[partition] = Offset(self.random.randint(0, offset))
        if self.random.random() < 0.5:
            self.world.committed.clear()
        self.replace()

    def make_topic_again(self):
        self.world.make_topic_again()
        self.replace()


@pytest.fixture(autouse=True)
def small_notes(monkeypatch):
    """So that six folders need several rounds."""
    monkeypatch.setattr(cuts, "FILES_PER_NOTE", 2)


def play_all(seeds=SEEDS, **options):
    for seed in seeds:
        try:
            Run(seed, **options).play()
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise


def test_every_offset_is_stored_once():
    play_all()


def test_it_fails_if_the_successor_ignores_the_note(monkeypatch):
    monkeypatch.setattr(cuts.Cuts, "__init__", forgetful(cuts.Cuts.__init__))
    with pytest.raises(AssertionError, match="repeated"):
        play_all()


def forgetful(init):
    """It still looks at which files exist, which is not enough."""

    def start(self, *arguments):
        init(self, *arguments)
        self.to_repeat, self.needs_survey = None, True

    return start


def test_it_fails_if_the_group_takes_an_old_tasks_commits():
    with pytest.raises(AssertionError, match="repeated"):
        play_all(is_fencing=False)


def test_it_fails_without_a_survey_after_a_reset(monkeypatch):
    monkeypatch.setattr(survey.Survey, "missing", lambda *_: None)
    with pytest.raises(AssertionError, match="repeated"):
        play_all()
