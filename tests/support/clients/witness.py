"""What a cluster holds, learnt without the client that is being tested."""

from kafkalite.client import TopicPartition
from kafkalite.protocol.batch import split_batches
from kafkalite.protocol.messages.find_coordinator import FIND_COORDINATOR, FindCoordinatorRequest
from kafkalite.protocol.records import read_records
from tests.support.wait import wait_until
from tests.support.wire import Wire


class Witness:
    def __init__(self, admin):
        self.admin = admin

    def create_topic(self, topic):
        self.admin.create_topic(topic, partitions=2, replication_factor=3)
        for partition in 0, 1:
            self._fetch(topic, partition)  # which waits for the leader

    def batches(self, topic, partition=0):
        """The header and records of each batch that fetches return."""
        batches, offset = [], 0
        while fetched := list(split_batches(self._fetch(topic, partition, offset).records)):
            batches += fetched
            offset = fetched[-1][0].next_offset
        return [(h, [] if h.is_control else read_records(batch)) for h, batch in batches]

    def records(self, topic, partition=0):
        """As `Program.poll` gives them, with those of open and aborted transactions."""
        return [
            (partition, record.offset, record.key.decode(), record.value.decode())
            for _, records in self.batches(topic, partition)
            for record in records
        ]

    def committed_pairs(self, topic):
        """What a read_committed consumer may have of the first partition, right now."""
        fetched = self._fetch(topic, 0, isolation_level=1)
        starts = {(it.producer_id, it.first_offset) for it in fetched.aborted_transactions or ()}
        found, aborting = [], set()
        for header, batch in split_batches(fetched.records):
            if (header.producer_id, header.base_offset) in starts:
                aborting.add(header.producer_id)
            if header.is_control:
                aborting.discard(header.producer_id)
            elif header.producer_id not in aborting:
                found += [(r.key.decode(), r.value.decode()) for r in read_records(batch)]
        return found

    def wait_until_stored(self, topic, partition, pairs):
        wait_until(
            lambda: set(pairs) <= set(pairs_of(self.records(topic, partition))),
            "the records to be in the log",
        )

    def end(self, topic, partition=0, at="latest"):
        (offset,) = self.admin.list_offsets([TopicPartition(topic, partition)], at=at).values()
        return offset

    def leaders(self, topic):
        (described,) = self.admin.describe_topics(topic)
        return {partition.partition: partition.leader for partition in described.partitions}

    def partition_counts(self, topic):
        """According to each broker."""
        counts = set()
        for address in self._addresses().values():
            with Wire(address) as wire:
                counts.add(len(wire.describe(topic).partitions))
        return counts

    def setting(self, topic, name):
        return self.admin.describe_configs("topic", topic)[topic][name].value

    def committed(self, group):
        return {key.partition: at for key, at in self.admin.list_group_offsets(group).items()}

    def transaction_state(self, transactional_id):
        return self.admin.describe_transaction(transactional_id).state

    def shares(self, group):
        """The partitions of each member, once the group is stable."""
        if self.admin.list_groups().get(group) != "Stable":
            return []
        members = self.admin.describe_group(group).members
        return [sorted(held.partition for held in member.partitions) for member in members]

    def name_coordinated_by(self, broker_id, kind, prefix):
        names = [f"{prefix}-{number}" for number in range(50)]
        request = FindCoordinatorRequest(key_type=kind, coordinator_keys=names)
        with Wire(self._addresses()[broker_id]) as wire:

            def matching():
                found = wire.call(FIND_COORDINATOR, request).coordinators
                return [each.key for each in found if each.node_id == broker_id]

            return wait_until(matching, f"broker {broker_id} to be a coordinator")[0]

    def _fetch(self, topic, partition, offset=0, **options):
        def from_leader():
            with Wire(self._addresses()[self.leaders(topic)[partition]]) as wire:
                fetched = wire.fetch(topic, offset, partition, **options)
            return fetched.error_code == 0 and fetched

        return wait_until(from_leader, f"the leader of {topic}-{partition}")

    def _addresses(self):
        return {b.id: f"{b.host}:{b.port}" for b in self.admin.describe_cluster().brokers}


def pairs(label, count=10):
    """Keys and repetitive values: some clients compress a batch only if that makes it smaller."""
    return [(f"{label}{number}", f"{label}{number}-" * 40) for number in range(count)]


def pairs_of(records):
    return [(key, value) for _, _, key, value in records]
