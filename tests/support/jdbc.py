"""The JDBC connectors with no broker, a step at a time."""

import json
import queue
import threading
import time
from contextlib import AbstractContextManager

from kafkalite.client import Offset, TopicPartition
from kafkalite.connect import SinkRecord, TaskStopped
from kafkalite.connect._connectors.jdbc import JdbcSink, JdbcSource
from kafkalite.connect._context import Context


def make(connector, config, context=None):
    settings = connector.settings_class().parse({k: str(v) for k, v in config.items()})
    return connector(settings, context or Context("test"))


def problems(connector, config, context=None):
    return [str(one) for one in make(connector, config, context).check() if not one.is_warning]


class Poller(Context, AbstractContextManager):
    """A source that runs only within `poll`, as far as its next wait."""

    def __init__(self, db, offsets=(), **config):
        super().__init__("test")
        config = {key.replace("_", "."): value for key, value in config.items()}
        self._source = make(JdbcSource, {**db.config, "poll.interval.ms": 0, **config}, self)
        [self.share] = self._source.split(1)
        self._offsets = list(offsets)
        self._go, self._paused = queue.Queue(), queue.Queue()
        self.batches = []
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def __exit__(self, *exc_info):
        self._go.put(False)
        self._thread.join()

    def _run(self):
        try:
            self._await_turn()
            self._source.open()
            for batch in self._source.read():
                self.batches.append(batch)
        except TaskStopped:
            pass
        except Exception as error:
            self._paused.put(error)
        finally:
            self._source.close()

    def _await_turn(self):
        if not self._go.get():
            raise TaskStopped

    def offset(self, partition):
        return next((at for one, at in reversed(self._offsets) if one == partition), None)

    def wait(self, seconds):
        self._paused.put(None)
        self._await_turn()
        time.sleep(seconds)

    def poll(self):
        """Returns every value so far."""
        self._go.put(True)
        if error := self._paused.get():
            raise error
        return [record.value for record in self.records]

    def until(self, count):
        """The ids of the rows, once there are this many and one more poll has been made."""
        deadline = time.monotonic() + 30
        while len(self.poll()) < count:
            assert time.monotonic() < deadline, (self.poll(), self.figures)
            time.sleep(0.02)
        return [value.get("id") for value in self.poll()]

    @property
    def records(self):
        return [record for batch in self.batches for record in batch.records]

    def stored(self, batches=None):
        """The offsets as Kafka would hold them after this many batches."""
        kept = [(b.partition, b.offset) for b in self.batches[:batches] if b.offset is not None]
        return json.loads(json.dumps(kept))


class Writer(Context, AbstractContextManager):
    """A sink of partition 0 of each topic. `group` is what Kafka would hold for it."""

    def __init__(self, db, group=None, **config):
        super().__init__("test")
        config = {key.replace("_", "."): value for key, value in config.items()}
        self.sink = make(JdbcSink, {**db.config, **config}, self)
        self.group = {} if group is None else group
        self.rejected = {}
        self._next = 0
        try:
            self.sink.open()
        except BaseException:
            self.sink.close()
            raise
        self.sink.assigned(list(self.group))

    def __exit__(self, *exc_info):
        self.sink.close()

    def records(self, values, schema=None, keys=None, key_schema=None, topic="t"):
        start, self._next = self._next, self._next + len(values)
        return [
            SinkRecord(topic, value, schema, key, key_schema, 0, None, (), start + n, topic, 0)
            for n, (value, key) in enumerate(zip(values, keys or [None] * len(values), strict=True))
        ]

    def write(self, *values, **more):
        self.sink.write(self.records(values, **more))

    def flush(self):
        self.commit(self.sink.flush({TopicPartition("t", 0): self._next}))

    def reject(self, record, cause):
        self.rejected[record.offset] = str(cause)

    def commit(self, offsets):
        self.group |= {p: n if isinstance(n, Offset) else Offset(n) for p, n in offsets.items()}

    def committed(self, partitions):
        return {one: self.group[one] for one in partitions}

    def wait(self, seconds):
        pass
