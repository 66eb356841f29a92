"""The clients taken together: whether they have recovered, and whether their history holds."""

import time

from kafkalite.broker.metadata.topic_names import OFFSETS_TOPIC
from kafkalite.client import TopicPartition
from tests.support.chaos.clients import Member, Reader, Writer
from tests.support.chaos.copier import COPIES, GROUP, Copier, CopyReader
from tests.support.chaos.testbed import PARTITIONS
from tests.support.copies import Copies
from tests.support.history import History, Violation


class Workload:
    def __init__(self, bed):
        self.history = history = History()
        self.member = Member("member", bed, history)
        self.copies = Copies(len(PARTITIONS))
        self._bed = bed
        self._copier = Copier("copier", bed, self.copies)
        self._copy_tail = CopyReader("copy-tail", bed, self.copies)
        self._tail = Reader("tail", bed, history)
        self._writers = [
            Writer("patient", bed, history, impatient=False),
            Writer("impatient", bed, history, impatient=True),
        ]
        self._started = []

    def __enter__(self):
        self._start(*self._writers, self._tail, self.member, self._copier, self._copy_tail)
        return self

    def __exit__(self, *exc_info):
        for client in self._started:
            client.stop()
        deadline = time.monotonic() + 2  # With its brokers gone, a client may never finish.
        for client in self._started:
            client.join(max(0, deadline - time.monotonic()))

    def recover(self):
        """Wait until each writer has written to each partition, and that is read and committed."""
        self._bed.converge()
        beyond = {index: end + 1 for index, end in self._ends().items()}
        self._wait_for([*self._writers, self._tail, self.member], beyond)

    def wait_for_a_transaction(self):
        """Copiers put up with errors, so they could otherwise sit out the run, and copy last."""
        committed = self.copies.committed
        before = len(committed)
        self._bed.wait_out(lambda: None if len(committed) > before else "no transaction commits")

    def stop_writing(self):
        self._stop(*self._writers)

    def finish(self):
        self.stop_writing()
        fresh = Reader("final", self._bed, self.history)
        self._start(fresh)
        readers = [self._tail, self.member, fresh]
        self._wait_for(readers, self._ends())
        self._stop(*readers)
        self._place_the_rest(fresh.contents)
        self.history.check_final(fresh.contents)
        self._finish_copying()

    def read_again(self):
        """After `finish`: check that a new reader still finds every record."""
        again = Reader("again", self._bed, self.history)
        self._start(again)
        self._wait_for([again], self._ends())
        self._stop(again)
        self.history.check_final(again.contents)

    def summary(self):
        history, tally = self.history, self.copies.tally()
        return (
            f"  {len(history.acknowledged)} of {len(history.sent)} records acknowledged\n"
            f"  {self.member.commits} offset commits\n"
            f"  {', '.join(f'{count} {kind}' for kind, count in tally.items())}"
        )

    def _finish_copying(self):
        self._copier.behaves = True
        with self._bed.own_admin() as admin:
            self._bed.wait_out(lambda: self._find_copying_lag(admin), interval_s=0.2)
            self._stop(self._copier)
            self._bed.wait_out(lambda: _find_open_transaction(admin), interval_s=0.2)
            ends = _by_index(admin.list_offsets(TopicPartition(COPIES, i) for i in PARTITIONS))
            offsets = _by_index(admin.list_group_offsets(GROUP))
        fresh = CopyReader("copy-final", self._bed, self.copies)
        self._start(fresh)
        self._wait_for([self._copy_tail, fresh], ends)
        self._stop(self._copy_tail, fresh)
        self.copies.check_final(fresh.contents, offsets)

    def _find_copying_lag(self, admin):
        offsets, ends = _by_index(admin.list_group_offsets(GROUP)), self._tail.reached
        return None if offsets == ends else f"the copiers have committed {offsets} of {ends}"

    def _place_the_rest(self, contents):
        places = {(value, place[1]): place for place, value in contents.items()}
        for writer in self._writers:
            for value, index in writer.acknowledged_without_offset.items():
                if (value, index) not in places:
                    raise Violation(f"{value} was acknowledged in partition {index}, and is lost")
                self.history.acknowledge(value, places[value, index])

    def _ends(self):
        return {i: max(writer.reached[i] for writer in self._writers) for i in PARTITIONS}

    def _wait_for(self, clients, offsets):
        self._bed.wait_out(lambda: next(filter(None, (c.behind(offsets) for c in clients)), None))

    def _start(self, *clients):
        for client in clients:
            client.start()
            self._started.append(client)
            self._bed.watched.append(client)

    def _stop(self, *clients):
        for client in clients:
            client.stop()
        self._bed.wait_out(
            lambda: next((f"{c.name} has not finished" for c in clients if c.is_alive()), None)
        )
        self._bed.check()


def _find_open_transaction(admin):
    latest = admin.list_offsets(
        TopicPartition(topic.name, each.partition)
        for topic in admin.describe_topics([COPIES, OFFSETS_TOPIC])
        for each in topic.partitions
    )
    stable = admin.list_offsets(latest, read_committed=True)
    stuck = [str(partition) for partition in latest if stable[partition] < latest[partition]]
    return f"{stuck} are stuck behind an open transaction" if stuck else None


def _by_index(offsets):
    return {partition.partition: offset for partition, offset in offsets.items()}
