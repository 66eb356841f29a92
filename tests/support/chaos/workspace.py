"""A run's directory, its log and its time limit."""

import contextlib
import logging
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from tests.support.history import Violation


@contextlib.contextmanager
def workspace(name, limit_s):
    """Yield a directory that is kept only on failure. Ctrl-C and failures end the program."""

    def time_out(*_):
        raise Violation(f"the run did not end within {limit_s:.0f} s")

    signal.signal(signal.SIGALRM, time_out)
    signal.alarm(int(limit_s))
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.default_int_handler)
    directory = Path(tempfile.mkdtemp(prefix=f"kafkalite-{name}-"))
    # The brokers' format, so that all the logs can be sorted together.
    logging.basicConfig(
        filename=directory / "run.log", format="[%(asctime)s] %(message)s", level=logging.DEBUG
    )
    try:
        yield directory
    except KeyboardInterrupt:
        shutil.rmtree(directory)
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)
    except Violation as violation:
        sys.exit(f"FAILED: {violation}\nThe logs and data are in {directory}")
    except Exception as error:
        error.add_note(f"The logs and data are in {directory}")
        raise
    else:
        shutil.rmtree(directory)
    finally:
        signal.alarm(0)


def show_progress(logger):
    console = logging.StreamHandler(sys.stdout)
    console.setLevel(logging.INFO)
    console.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    logger.addHandler(console)
