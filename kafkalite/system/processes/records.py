"""Which servers this user's start commands have started, so that stop commands can find them."""

import contextlib
import json
import os
import zlib
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from kafkalite.system.private_files import write_private
from kafkalite.system.processes.process import Process


@dataclass(frozen=True, slots=True)
class StartedServer:
    process: Process
    config: Path


def state_directory() -> Path:
    directory = os.environ.get("KL_STATE_DIR") or platformdirs.user_state_dir("kafkalite")
    return Path(directory).absolute()


def log_path(kind: str, config: Path, *distinctions: str) -> Path:
    """A log that restarts of one server share, and servers with like-named files do not."""
    digest = zlib.crc32(os.fsencode("\0".join([str(config.resolve()), *distinctions])))
    return state_directory() / "logs" / f"{kind}-{digest:08x}.log"


def remember(kind: str, config: Path, process: Process) -> None:
    running(kind)  # Clears out the records of servers that have ended.
    # One file per process: concurrent starts need no lock, and a refused second start from the
    # same configuration cannot hide the first.
    path = state_directory() / "pids" / f"{kind}-{process.pid}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    fields = {"pid": process.pid, "started": process.started, "config": str(config.resolve())}
    write_private(path, json.dumps(fields))


def running(kind: str) -> list[StartedServer]:
    """The recorded servers that still run, oldest first. Other records are deleted."""
    found = []
    for path in (state_directory() / "pids").glob(f"{kind}-*.json"):
        # Another command may have just deleted it, or a crash left it empty.
        with contextlib.suppress(FileNotFoundError, ValueError, KeyError):
            written_ns = path.stat().st_mtime_ns
            fields = json.loads(path.read_text())
            process = Process(fields["pid"], fields["started"])
            if process.is_running():
                found.append((written_ns, StartedServer(process, Path(fields["config"]))))
                continue
        path.unlink(missing_ok=True)
    return [record for _, record in sorted(found, key=lambda pair: pair[0])]
