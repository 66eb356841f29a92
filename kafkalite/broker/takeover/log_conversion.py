"""Adding to one of Kafka's logs what kafkalite needs. No record is moved or rewritten.

Each step can be repeated, and leaves a log that Kafka could still open.
"""

from kafkalite.broker.log import state_file
from kafkalite.broker.log.disk import Disk
from kafkalite.broker.log.epochs import LeaderEpochs
from kafkalite.broker.log.layout import PARTITION_METADATA_FILE, partition_metadata, read_topic_id
from kafkalite.broker.log.offset_gaps import placeholder
from kafkalite.broker.log.recovery import CHECKPOINT_FILE
from kafkalite.broker.log.segment import INDEX_SUFFIX, Segment
from kafkalite.broker.log.swap import CLEANED_SUFFIX
from kafkalite.broker.takeover.log_inspection import Gap, InspectedLog


async def convert_log(disk: Disk, log: InspectedLog, topic_id: bytes) -> None:
    directory, checkpoint = log.directory, log.checkpoint
    for name in disk.names(directory):
        if name.endswith(INDEX_SUFFIX):  # from before a return to Kafka, which ignored it
            disk.remove(f"{directory}/{name}")
    for segment in log.segments:
        if segment.index.size < segment.size:
            segment.cut_at(segment.index.size)
        segment.save_index(checkpoint.offset)
    epochs = LeaderEpochs(checkpoint.epochs)
    for gap in log.gaps:
        await _fill(disk, directory, gap, epochs.at(gap.end - 1))
    metadata = f"{directory}/{PARTITION_METADATA_FILE}"
    if read_topic_id(disk, directory) is None:
        await state_file.replace(disk, metadata, partition_metadata(topic_id))
    # Kafka has synced these, but this may be a fresh copy of them.
    await disk.sync(metadata, *(segment.path for segment in log.segments))
    await state_file.replace(disk, f"{directory}/{CHECKPOINT_FILE}", state_file.encode(checkpoint))


async def _fill(disk: Disk, directory: str, gap: Gap, leader_epoch: int) -> None:
    """Here a segment ends where the next begins, so that a lost one shows.

    A gap therefore gets a segment of its own, with one empty batch. That takes the place of any
    segment that Kafka's cleaner has emptied there.
    """
    batch = placeholder(range(gap.end - 1, gap.end), leader_epoch, gap.timestamp)
    path = Segment(disk, directory, gap.start).path
    disk.create(path + CLEANED_SUFFIX, bytes(batch))  # a name that both brokers clear away
    await disk.sync(path + CLEANED_SUFFIX)
    disk.rename(path + CLEANED_SUFFIX, path)
