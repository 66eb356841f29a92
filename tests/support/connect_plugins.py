"""A connector for the tests of workers, installed by entry point as a user's would be."""

import os
from pathlib import Path

from kafkalite.connect import Settings, Source, SourceBatch, SourceRecord, setting


class CounterSettings(Settings):
    topic: str
    counters: int = 1
    count: int = 10**9
    pause: float = 0.01
    target: str = ""
    port: int = 0
    word: str | None = setting(default=None, secret=True)
    fail_while: str | None = None  # this file exists


class Counter(Source[CounterSettings]):
    """Each counter writes "COUNTER:0", "COUNTER:1" and so on. They are dealt out to the tasks."""

    def can_resume(self):
        return True

    def split(self, max_tasks):
        counters = [str(counter) for counter in range(self.settings.counters)]
        return [{"mine": ",".join(counters[task::max_tasks])} for task in range(max_tasks)]

    def open(self):
        if self.settings.fail_while and Path(self.settings.fail_while).exists():
            raise OSError(f"{self.settings.target} refuses the word {self.settings.word}")

    def read(self):
        mine = [counter for counter in self.context.share["mine"].split(",") if counter]
        due = {c: (self.context.offset({"counter": c}) or {"next": 0})["next"] for c in mine}
        while due := {counter: n for counter, n in due.items() if n < self.settings.count}:
            for counter, number in due.items():
                due[counter] += 1
                record = SourceRecord(self.settings.topic, f"{counter}:{number}", key=counter)
                yield SourceBatch([record], {"counter": counter}, {"next": number + 1})
            self.context.wait(self.settings.pause)


COUNTER = {
    "connector.class": "Counter",
    "key.converter": "StringConverter",
    "value.converter": "StringConverter",
}


def with_counter(directory):
    """The environment of a worker that has the connector installed."""
    (info := directory / "site" / "counter-1.0.dist-info").mkdir(parents=True, exist_ok=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: counter\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[kafkalite.connect]\nCounter = {__name__}:Counter\n")
    paths = [str(info.parent), str(Path(__file__).parents[2])]
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
