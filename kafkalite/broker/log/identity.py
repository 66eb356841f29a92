"""`meta.properties`: whose a data directory is, and whether it is the original or a copy."""

import contextlib
import posixpath
from collections.abc import Iterable

import msgspec

from kafkalite.broker.log import state_file
from kafkalite.broker.log.disk import Disk
from kafkalite.broker.log.state_file import UnusableData
from kafkalite.system.properties import PropertiesError, Property, parse_properties

_OURS = "kafkalite.quorum.version"  # Kafka's own file for KRaft looks the same, but for this.


class _Origin(msgspec.Struct):
    created_ns: int  # of meta.properties. No copy can keep that time


class DirectoryIdentity:
    def __init__(self, disk: Disk, directory: str, new_id: str) -> None:
        self.path = f"{directory}/meta.properties"
        self.broker_id: int | None = None
        self.cluster_id: str | None = None
        self.directory_id = new_id  # unless it turns out to have one
        self.is_stored = False
        self.is_kraft = False
        self.is_original: bool | None = None  # None if nothing says
        self._disk = disk
        self.directory = directory
        self._origin_path = f"{directory}/meta.origin"

    def load(self) -> None:
        found = self._read()
        self.is_kraft = "node.id" in found
        if self.is_kraft and _OURS not in found:
            raise UnusableData(
                f"The data directory {self.directory} belongs to a KRaft node of Apache Kafka, "
                "whose metadata log kafkalite cannot read. Use another log.dirs."
            )
        if (version := found.get(_OURS if self.is_kraft else "version", "")).isdecimal():
            state_file.check_version(self.path, int(version[:9]), int(self.is_kraft))
        id_name = "node.id" if self.is_kraft else "broker.id"
        stored_id = found.get(id_name, "")
        self.broker_id = int(stored_id) if stored_id.isdecimal() else None
        self.cluster_id = found.get("cluster.id")
        self.directory_id = found.get("directory.id", self.directory_id)
        self.is_stored = {id_name, "cluster.id", "directory.id"} <= found.keys()
        if self.is_stored and (origin := state_file.load(self._disk, self._origin_path, _Origin)):
            self.is_original = origin.created_ns == self._disk.created_ns(self.path)

    def require_mode(self, *, is_kraft: bool) -> None:
        """The other mode's store knows nothing of these logs, and would have them replaced."""
        if self.is_kraft != is_kraft and (self.broker_id is not None or self.cluster_id):
            remedy = (
                "KRaft mode. Set process.roles, and remove zookeeper.connect"
                if self.is_kraft
                else "ZooKeeper mode. Start it so, or move the cluster with kl-storage migrate"
            )
            raise UnusableData(f"The data directory {self.directory} is for {remedy}.")
        self.is_kraft = is_kraft

    def _read(self) -> dict[str, str]:
        """A damaged line counts as missing, and the others still say whose directory this is."""
        found: dict[str, Property] = {}
        for line in (self._disk.read(self.path) or b"").splitlines():
            with contextlib.suppress(PropertiesError):
                found |= parse_properties(line, self.path)
        return {name: entry.value for name, entry in found.items() if entry.value}

    def is_still_there(self) -> bool:
        return not self.is_stored or self._read().get("directory.id") == self.directory_id

    async def store(self, broker_id: int, cluster_id: str) -> None:
        if not self.is_stored:
            head = f"version=1\n{_OURS}=1\nnode" if self.is_kraft else "version=0\nbroker"
            ids = f"cluster.id={cluster_id}\ndirectory.id={self.directory_id}\n"
            text = f"{head}.id={broker_id}\n{ids}"
            await state_file.replace(self._disk, self.path, text.encode())
            await self._disk.sync(posixpath.dirname(self.directory))
            self.is_stored = True

    async def move_to_kraft(self, node_id: int, cluster_id: str) -> None:
        """The new file must not make the directory pass for a copy, nor a copy for the original."""
        if not (self.is_kraft and self.is_stored):
            if was_original := self.is_original:
                self._disk.remove(self._origin_path)
                await self._disk.sync(self.directory)
            self.is_kraft, self.is_stored, self.is_original = True, False, None
            await self.store(node_id, cluster_id)
            if was_original:
                await self.mark_as_original()

    async def mark_as_original(self) -> None:
        """From now on this is the one that the broker runs on, whatever it was copied from."""
        if not self.is_original:
            self._disk.remove(self._origin_path)  # in case there is no room for the new one
            origin = _Origin(self._disk.created_ns(self.path))
            await state_file.replace(self._disk, self._origin_path, state_file.encode(origin))
            self.is_original = True


def common_owner(
    identities: Iterable[DirectoryIdentity], broker_id: int | None
) -> tuple[int | None, str | None]:
    """The broker and cluster ids that the directories name. Raises if any disagree."""
    found_broker_id, cluster_id, paths = None, None, dict[str, str]()
    for identity in identities:
        path, owner = identity.directory, identity.broker_id
        if None not in (broker_id, owner) and broker_id != owner:
            raise UnusableData(
                f"The data directory {path} belongs to broker {owner}, not {broker_id}. "
                f"Set broker.id={owner}, or use another log.dirs."
            )
        if cluster_id and identity.cluster_id not in (None, cluster_id):
            raise UnusableData(
                f"The data directory {path} is from cluster {identity.cluster_id}, and the "
                f"others are from {cluster_id}. Take it out of log.dirs."
            )
        if (first := paths.setdefault(identity.directory_id, path)) != path:
            raise UnusableData(
                f"The data directories {first} and {path} have the same directory.id, so one "
                "is a copy of the other. Take it out of log.dirs."
            )
        if owner is not None:
            found_broker_id = broker_id = owner
        cluster_id = cluster_id or identity.cluster_id
    return found_broker_id, cluster_id
