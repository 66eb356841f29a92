"""Building, watching and killing Shop.java."""

import contextlib
import re
import signal
import time
from pathlib import Path

from kafkalite.protocol.messages import list_offsets as listing
from kafkalite.system.processes import spawn
from tests.support import maven
from tests.support.apache_kafka import jvm
from tests.support.builds import cached, run_build
from tests.support.ecosystem.results import PATIENCE_S, Tail, wait_on
from tests.support.wait import wait_until
from tests.support.wire import Wire

PARTITIONS = range(3)
_HERE = Path(__file__).parent


class Shop(contextlib.AbstractContextManager):
    def __init__(self, bootstrap, directory):
        self.state = directory / "state"
        self._log = directory / "shop.log"
        self._command = jvm.command(build(_HERE / "Shop.java"), "Shop", bootstrap, self.state)
        self._brokers = bootstrap.split(",")
        self._counts = Tail(bootstrap, "order-counts")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exc_info):
        with self._counts:
            self.child.kill()

    def start(self):
        self.child = spawn(self._command, log=self._log)

    def wait_for_progress(self):
        """Until every partition has a committed count that is not even written yet."""
        written = self._ends(committed=False)

        def has_passed():
            latest = {each.partition(): each.offset() for each in self._counts.so_far()}
            return all(latest.get(index, -1) >= end for index, end in written.items())

        wait_on(self.child, has_passed, "new counts")

    def kill_in_a_transaction(self):
        def freeze_in_one():
            self.child.process.send_signal(signal.SIGCONT)
            if not self._has_uncommitted_counts():
                return False
            self.child.process.send_signal(signal.SIGSTOP)
            time.sleep(1)  # A commit that was already on its way must not count as open.
            return self._has_uncommitted_counts()

        wait_on(self.child, freeze_in_one, "an open transaction")
        self.child.kill()

    def restored_changelogs(self):
        """The partitions from which this run has restored at least one record."""
        return set(re.findall(r"^restored (\S+) [1-9]", self.child.output(), re.MULTILINE))

    def _has_uncommitted_counts(self):
        written = self._ends(committed=False)
        stable = self._ends(committed=True)
        return any(stable[index] < end for index, end in written.items())

    def _ends(self, committed):
        """Each partition's last stable offset or high watermark, from whichever broker leads it."""
        wanted = [listing.ListOffsetsPartition(i, -1, listing.LATEST_TIMESTAMP) for i in PARTITIONS]
        topics = [listing.ListOffsetsTopic("order-counts", wanted)]
        request = listing.ListOffsetsRequest(isolation_level=int(committed), topics=topics)
        ends = {}

        def ask_all():
            for address in self._brokers:
                with contextlib.suppress(ConnectionRefusedError), Wire(address) as wire:
                    found = wire.call(listing.LIST_OFFSETS, request).topics[0].partitions
                    ends.update({p.partition_index: p.offset for p in found if not p.error_code})
            return len(ends) == len(PARTITIONS)

        wait_until(ask_all, "every partition to have a leader", PATIENCE_S)
        return ends


def build(source):
    """Compile a Kafka Streams program, and return its class path."""
    pom = _HERE / "pom.xml"
    jars = f"{maven.jars('streams', pom)}/*"
    javac = [Path(jvm.java()).resolve().with_name("javac"), "-cp", jars, "-d", ".", source]
    return [jars, cached(source.stem.lower(), [pom, source], lambda here: run_build(javac, here))]
