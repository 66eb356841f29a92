"""Brokers of different releases talk during an upgrade, so a field keeps its name on the wire."""

import msgspec

from kafkalite.broker.metadata.control import DamageReport, Identity, ReplicaDiskState
from kafkalite.broker.metadata.model import DiskState, PartitionState


def test_a_partition_state_keeps_its_names_on_the_wire():
    state = PartitionState((1, 2), last_known_eligible=(1,), read_only=(2,))
    assert msgspec.to_builtins(state) == {"replicas": (1, 2), "suspects": (1,), "withdrawn": (2,)}


def test_a_report_of_a_full_disk_keeps_its_names_on_the_wire():
    full = ReplicaDiskState(("t", 0), b"", DiskState.READ_ONLY)
    report = msgspec.to_builtins(DamageReport(Identity(1, 1), [], [full]))
    assert report["standings"] == [{"key": ("t", 0), "topic_id": "", "standing": "withdrawn"}]
