"""The throttles that --rebalance and --retire have set, and what they replaced.

A cluster does not say who set a throttle. So they are noted in a file before they are set, and the
run that finishes the moves, which may be a later one, takes back just those.
"""

from urllib.parse import quote

import click
import msgspec

from kafkalite.client import Admin
from kafkalite.system.private_files import write_private
from kafkalite.system.processes.records import state_directory
from kafkalite_cli.reassign_partitions import throttles
from kafkalite_cli.reassign_partitions.throttles import Edit
from kafkalite_cli.shared.command import warn


class OwnThrottles:
    def __init__(self, admin: Admin, cluster_id: str) -> None:
        self._admin = admin
        self._file = state_directory() / "throttles" / f"{quote(cluster_id, safe='')}.json"

    async def set(self, edits: list[Edit], rate: int) -> None:
        self._save(self._load() + edits)
        await throttles.set_throttles(self._admin, edits, rate)

    async def take_back(self) -> list[str]:
        """Returns what could not be done."""
        left = []
        if edits := self._load():
            self._save(left := await throttles.take_back(self._admin, edits))
        if others := list(await throttles.throttled_topics(self._admin)):
            warn(
                f"The throttles of {throttles.some_topics(others)} stay, since this command did "
                "not set them here. kl-configs shows and removes them."
            )
        return [
            f"Broker {name} is down, and keeps its throttle. Run this again once it is up."
            for name in dict.fromkeys(edit.name for edit in left)
        ]

    def _load(self) -> list[Edit]:
        try:
            return msgspec.json.decode(self._file.read_bytes(), type=list[Edit])
        except FileNotFoundError:
            return []
        except msgspec.DecodeError:
            raise click.ClickException(
                f"{self._file} is damaged. Delete it, and remove the throttles with kl-configs."
            ) from None

    def _save(self, edits: list[Edit]) -> None:
        if edits:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            write_private(self._file, msgspec.json.encode(edits).decode())
        else:
            self._file.unlink(missing_ok=True)
