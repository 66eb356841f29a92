"""Where workers keep state. Each locks a numbered slot, so any number may share a directory."""

import contextlib
import fcntl
import itertools
import os
import re
import socket
from collections.abc import Iterator
from pathlib import Path
from random import Random
from urllib.parse import quote, unquote

import msgspec
from msgspec.structs import replace

from kafkalite.streams._runtime.disk import companions
from kafkalite.streams._runtime.errors import StreamsError
from kafkalite.system.processes.records import state_directory

StoreId = tuple[str, int]  # a store's name and a partition


def application_directory(state_dir: str | os.PathLike[str] | None, app_id: str) -> Path:
    root = state_directory() / "streams" if state_dir is None else Path(state_dir).expanduser()
    return root.absolute() / _file_name(app_id)


def slots_in(directory: Path) -> list[Path]:
    return sorted(directory.glob("worker-*"))


@contextlib.contextmanager
def try_lock(slot: Path) -> Iterator[bool]:
    """The kernel lets go when the holder dies, however that happens."""
    with (slot / "lock").open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            is_locked = False
        else:
            is_locked = True
        yield is_locked


class _Identity(msgspec.Struct):
    worker_id: str
    place: str
    member_id: str = ""


class Slot:
    def __init__(self, path: Path, random: Random) -> None:
        self.path = path
        # An id outlives a restart, but a copy of the directory gets another.
        place = f"{socket.gethostname()} {quote(bytes(path))}"
        self._identity = _Identity("", "")
        with contextlib.suppress(FileNotFoundError, ValueError):
            self._identity = msgspec.json.decode((path / "id").read_bytes(), type=_Identity)
        if self._identity.place != place:
            self._store(_Identity(f"{random.getrandbits(64):016x}", place))
        self.worker_id = self._identity.worker_id
        self.former_member_id = self._identity.member_id

    def note_member(self, member_id: str) -> None:
        """So that the next worker here can take this one out of the group, if it is killed."""
        if member_id != self._identity.member_id:
            with contextlib.suppress(OSError):
                self._store(replace(self._identity, member_id=member_id))

    def _store(self, identity: _Identity) -> None:
        (self.path / "id.new").write_bytes(msgspec.json.encode(identity))
        (self.path / "id.new").replace(self.path / "id")
        self._identity = identity

    def path_of(self, store: StoreId) -> Path:
        return self.path / f"{_file_name(store[0])}.{store[1]}.sqlite"

    def stored(self) -> list[StoreId]:
        parts = [path.stem.rpartition(".") for path in sorted(self.path.glob("*.sqlite"))]
        return [(unquote(name), int(number)) for name, _, number in parts if number.isdecimal()]

    def adopt(self, path: Path) -> None:
        """Take a store's file from a slot whose worker has gone, if there is one."""
        for other in slots_in(self.path.parent):
            if other != self.path and (other / path.name).exists():
                with try_lock(other) as is_locked:
                    if is_locked and (other / path.name).exists():
                        for file in companions(other / path.name):
                            with contextlib.suppress(FileNotFoundError):
                                file.rename(self.path / file.name)
                        return


@contextlib.contextmanager
def claim_slot(directory: Path, random: Random) -> Iterator[Slot]:
    """Never waits: a worker that is frozen keeps its slot, and the next takes another."""
    with contextlib.ExitStack() as held:
        try:
            directory.mkdir(parents=True, exist_ok=True, mode=0o700)
            for number in itertools.count():
                (path := directory / f"worker-{number}").mkdir(exist_ok=True)
                if held.enter_context(try_lock(path)):
                    break
                held.close()
            slot = Slot(path, random)
        except OSError as error:
            raise StreamsError(f"Cannot keep state in {directory}: {error.strerror}.") from error
        yield slot


def _file_name(name: str) -> str:
    """Names that differ only in case must not meet on a file system that ignores it."""
    return re.sub(rb"[^a-z0-9_-]", lambda match: b"%%%02x" % match[0][0], name.encode()).decode()
