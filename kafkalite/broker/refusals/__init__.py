"""Where each API's response carries an error, for refusing a whole request or parts of one.

The guards use this, and so do the faults of `kafkalite.testing`.
"""

from kafkalite.broker.refusals.parts import (
    PER_ITEM,
    PER_PARTITION,
    ItemVerdict,
    PartitionVerdict,
    PerItem,
    PerPartition,
    refuse_offsets,
    topic_name,
)
from kafkalite.broker.refusals.whole import refuse_additions, refuse_all

__all__ = [
    "PER_ITEM",
    "PER_PARTITION",
    "ItemVerdict",
    "PartitionVerdict",
    "PerItem",
    "PerPartition",
    "refuse_additions",
    "refuse_all",
    "refuse_offsets",
    "topic_name",
]
