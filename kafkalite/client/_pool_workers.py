"""How a pool's worker tells its parent of lost records, since a pool ignores exit statuses.

It leaves a file, whose name only the processes of this program can work out.
"""

import contextlib
import os
import sys

_POOLS = "multiprocessing.pool", "concurrent.futures.process"


def tell_parent(losses: list[str]) -> None:
    if not (losses and _has_pools()):
        return
    from multiprocessing import current_process, parent_process

    target = getattr(current_process(), "_target", None)
    if (parent := parent_process()) and getattr(target, "__module__", None) in _POOLS:
        with contextlib.suppress(OSError), open(_path(parent.pid), "a", encoding="utf-8") as file:
            file.writelines(f"{loss}\n" for loss in losses)


def collect() -> list[str]:
    """What this process's workers have lost."""
    if not _has_pools():
        return []
    losses = []
    with contextlib.suppress(OSError), open(path := _path(os.getpid()), encoding="utf-8") as file:
        losses = [f"A pool's worker lost records. {line.strip()}" for line in file]
        os.remove(path)
    return losses


def _has_pools() -> bool:
    return any(name in sys.modules for name in _POOLS)


def _path(parent_pid: int | None) -> str:
    import hmac
    import tempfile
    from multiprocessing import current_process

    secret = hmac.digest(current_process().authkey, f"kafkalite {parent_pid}".encode(), "sha256")
    return os.path.join(tempfile.gettempdir(), f"kafkalite-lost-{secret.hex()[:32]}")
