"""A cluster's directory, which goes away with its servers even if this process is killed."""

import contextlib
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from kafkalite.local.cluster import LocalCluster

# A shell costs next to nothing while it waits for its input to close, which only our death does.
_CLEANER = ["/bin/sh", "-c", 'read -r _; exec "$@"', "cleaner", sys.executable, "-P", "-m"]


@contextlib.contextmanager
def scratch_directory() -> Iterator[Path]:
    directory = Path(tempfile.mkdtemp(prefix="kafkalite-"))
    with subprocess.Popen(
        [*_CLEANER, "kafkalite.testing._scratch", directory],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # out of reach of a signal to the whole process group
    ) as cleaner:
        try:
            yield directory
        finally:
            _clean_up(directory)
            cleaner.kill()


def _clean_up(directory: Path) -> None:
    if (cluster := LocalCluster(directory)).has_processes():
        cluster.down(abruptly=True)
    shutil.rmtree(directory, ignore_errors=True)


if __name__ == "__main__":
    _clean_up(Path(sys.argv[1]))
