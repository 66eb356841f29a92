"""Working out, at a start, whether the logs still hold all that this broker has acknowledged.

There are two questions. Is a directory just as the broker left it, so that its replicas can stay in
their ISRs? If not, what may each log have lost? That matters when no replica of a partition is
known to be complete. A log that lacks only unsynced writes, as after a power cut, may lead again.
One that may be stale, such as a restored backup, leads only by an unclean election.
"""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from kafkalite.broker.log.broker_checkpoint import NEVER_LED, UNREADABLE, LogHistory
from kafkalite.broker.log.directory import LogDirectory
from kafkalite.broker.log.last_start import LastStart
from kafkalite.broker.log.layout import LogId
from kafkalite.broker.log.log import Log

_Listing = dict[LogId, tuple[int, LogHistory]]  # each log's high watermark and history


def detect_losses(directories: Sequence[LogDirectory], last_start: LastStart | None) -> bool:
    """Call once their logs are open. Returns whether the broker may lack a log that it once had."""
    listings = [_listing(directory, last_start) for directory in directories]
    anywhere = {log_id: entry for listing in listings for log_id, entry in listing.items()}
    present = {log_id for directory in directories for log_id in directory.log_ids()}
    lacks_logs = False
    for directory, listing in zip(directories, listings, strict=True):
        checkpoint, is_current = directory.checkpoint, _is_current(directory, last_start)
        is_whole = is_current and not checkpoint.after_power_loss
        lacks_logs |= not is_current or checkpoint.may_lack_logs
        for log, log_id in directory.readable.items():
            is_whole &= _check_log(directory, log, log_id, listing, anywhere, is_current)
        for log_id in sorted(listing.keys() - directory.log_ids() - directory.not_lost):
            is_whole = False
            if log_id not in present:  # it stays listed, in case it is put back
                lacks_logs = True
                checkpoint.note(log_id, *listing[log_id])
        checkpoint.may_have_lost_data = not is_whole
    return lacks_logs


def _is_current(directory: LogDirectory, last_start: LastStart | None) -> bool:
    """Whether this is the directory that the broker last ran on, as it was left."""
    checkpoint = directory.checkpoint
    if last_start and directory.identity.directory_id not in last_start.directories.values():
        return False
    if checkpoint.found is None:
        return directory.identity.is_original is True
    return not _is_older_copy(directory, last_start)


def _is_older_copy(directory: LogDirectory, last_start: LastStart | None) -> bool:
    checkpoint, identity = directory.checkpoint, directory.identity
    if last_start and last_start.last_count(identity.directory_id) > checkpoint.start_count:
        return True
    # After a copy was taken, the broker may have gone on writing for any length of time.
    return identity.is_original is False and not checkpoint.stopped_cleanly


def _listing(directory: LogDirectory, last_start: LastStart | None) -> _Listing:
    """What its checkpoint says of each log, with the doubts that fall on the whole directory."""
    checkpoint, is_stale = directory.checkpoint, not _is_current(directory, last_start)
    is_older_copy = _is_older_copy(directory, last_start)
    listing: _Listing = {}
    for log_id, (offset, history) in checkpoint.found_logs.items():
        if is_older_copy:
            history = replace(history, led_epoch=NEVER_LED)
        if checkpoint.after_power_loss:
            history = replace(history, lost_unsynced=True)
        if is_stale:
            history = replace(history, may_be_stale=True)
        listing[log_id] = offset, history
    return listing


def _check_log(
    directory: LogDirectory,
    log: Log,
    log_id: LogId,
    listing: _Listing,
    anywhere: Mapping[LogId, tuple[int, LogHistory]],
    is_current: bool,
) -> bool:
    """Work out its history and high watermark. Returns whether it is just as it was left."""
    checkpoint, state = directory.checkpoint, directory.checkpoint.found
    is_here = log_id in listing
    # One that was created just before a kill is not listed yet, but has no checkpoint either.
    is_new = not (is_here or checkpoint.stopped_cleanly or log.synced_offset)
    if entry := listing.get(log_id) or anywhere.get(log_id):
        offset, history = entry
        log.advance_high_watermark(offset)
        is_short = log.lost_data or not 0 <= offset <= log.end_offset
    else:
        offset, is_short = 0, log.lost_data and not is_new
        history = LogHistory(may_be_stale=not is_current or not (is_new or state is None))
    if not is_here:
        directory.has_unsynced_copies |= not is_new or entry is not None
        if state and state.lacks_logs:  # it may have been made in the place of a lost one
            history = replace(history, may_be_stale=True)
    # A power cut explains a short log, but only as far back as it was known to be synced.
    is_explained = checkpoint.after_power_loss and log.end_offset >= history.synced_offset
    if offset == UNREADABLE or (is_short and not (is_explained and (entry or is_new))):
        history = replace(history, led_epoch=NEVER_LED, may_be_stale=True)
    name = checkpoint.histories[log_id].name
    lost_unsynced = history.lost_unsynced or checkpoint.after_power_loss
    checkpoint.note_history(log_id, replace(history, name=name, lost_unsynced=lost_unsynced))
    return not (is_short or log.lost_data) and (is_here or (is_new and entry is None))
