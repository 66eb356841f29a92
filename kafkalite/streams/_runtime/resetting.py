"""Making an application as if it had never run. What it wrote to its sinks stays."""

import contextlib
import os
import shutil
from pathlib import Path
from typing import NamedTuple

from kafkalite.client import Admin
from kafkalite.streams._runtime import info, topics
from kafkalite.streams._runtime.directory import application_directory, slots_in, try_lock
from kafkalite.streams._runtime.errors import StreamsError
from kafkalite.streams._runtime.retries import ignoring


class ResetResult(NamedTuple):
    """What was deleted, or would be."""

    topics: list[str]
    had_offsets: bool
    directories: list[Path]


async def reset(
    admin: Admin,
    app_id: str,
    *,
    state_dir: str | os.PathLike[str] | None = None,
    dry_run: bool = False,
) -> ResetResult:
    """Delete an application's offsets, internal topics and local state. It must be stopped.

    The info topic goes last, so a reset that was cut short can be run again.
    """
    deployed, own = (await info.read_info(admin, app_id)).deployed, app_id + info.SUFFIX
    if not await topics.find(admin, [own]):
        raise StreamsError(
            f"No application {app_id!r} has run on this cluster since its last reset."
        )
    if members := await info.count_members(admin, app_id):
        raise StreamsError(
            f"Cannot reset {app_id!r} while it has workers ({members} now). Stop them; "
            "one that was killed counts until its session times out."
        )
    internal = sorted(await topics.find(admin, deployed.internal_topics if deployed else ()))
    slots = slots_in(application_directory(state_dir, app_id))
    result = ResetResult([*internal, own], bool(await admin.list_group_offsets(app_id)), slots)
    with contextlib.ExitStack() as locks:
        for slot in slots:
            if not locks.enter_context(try_lock(slot)):
                raise StreamsError(f"Cannot reset {app_id!r}: a worker is using {slot}. Stop it.")
        if not dry_run:
            with ignoring("GROUP_ID_NOT_FOUND"):
                await admin.delete_group(app_id)
            for slot in slots:
                shutil.rmtree(slot)
            for topic in result.topics:
                await admin.delete_topic(topic)
    return result
