"""What tests fetch or compile, kept in the user's cache rather than in the repository."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import platformdirs


def cached(name, inputs, build):
    """The directory that `build(directory)` fills, once for each content of the `inputs` files."""
    digest = hashlib.sha256(b"".join(Path(path).read_bytes() for path in inputs)).hexdigest()
    root = Path(os.environ.get("KL_CACHE_DIR") or platformdirs.user_cache_dir("kafkalite"))
    directory = root.absolute() / "tests" / f"{name}-{digest[:12]}"
    done = directory / ".complete"
    if not done.exists():
        with locked(directory.with_name(f"{name}.lock")):
            if not done.exists():
                shutil.rmtree(directory, ignore_errors=True)
                directory.mkdir()
                build(directory)
                done.touch()
    return directory


def run_build(command, directory, env=None):
    """Run a build tool quietly, and show its output if it fails."""
    result = subprocess.run(
        command, cwd=directory, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if result.returncode:
        output = (result.stdout + result.stderr)[-4000:]
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{output}")


@contextlib.contextmanager
def locked(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
