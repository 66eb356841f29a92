import os
import sys

import pytest

from kafkalite.system.log_files import MAX_BYTES, OLDER_FILES, PATH_VARIABLE
from kafkalite.system.processes import spawn

LINE_BYTES = 8000
LINES = (OLDER_FILES + 2) * MAX_BYTES // LINE_BYTES
LOGGING = """
import logging
from kafkalite.broker.process.log_format import log_to_stderr
log_to_stderr()
write = logging.getLogger("kafkalite").info
"""
PRINTING = "write = print"


def run(program, log, **options):
    with spawn([sys.executable, "-c", program], log=log, **options) as child:
        assert child.process.wait(120)
        return child.output()


@pytest.mark.parametrize(("setup", "relay_log"), [(LOGGING, False), (PRINTING, True)])
def test_a_log_is_rotated_between_lines_and_loses_only_its_oldest(tmp_path, setup, relay_log):
    log = tmp_path / "server.log"
    program = f"{setup}\nfor n in range({LINES}): write(f'{{n:{LINE_BYTES}}}')"
    assert run(program, log, relay_log=relay_log).endswith(f" {LINES - 1}\n")
    files = sorted(tmp_path.iterdir(), reverse=True)
    assert [file.suffix for file in files] == [".4", ".3", ".2", ".1", ".log"]
    assert max(file.stat().st_size for file in files) < MAX_BYTES + 2 * LINE_BYTES
    numbers = [int(line[-9:]) for file in files for line in file.read_bytes().splitlines()]
    assert numbers == list(range(numbers[0], LINES))
    for file in files:
        file.unlink()


def test_a_log_that_an_ancestor_was_given_is_left_alone(tmp_path):
    ancestors, own = tmp_path / "ancestor.log", tmp_path / "own.log"
    for log in ancestors, own:
        log.touch()
        os.truncate(log, MAX_BYTES)
    inherit = f"import os; os.environ[{PATH_VARIABLE!r}] = {str(ancestors)!r}"
    assert run(f"{inherit}{LOGGING}write('hello')", own).endswith("hello\n")
    assert sorted(tmp_path.iterdir()) == [ancestors, own]
