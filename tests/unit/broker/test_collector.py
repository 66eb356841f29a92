"""The collector's settings are the whole process's, so this runs in one of its own."""

import subprocess
import sys

CHURN = """
import weakref
from kafkalite.broker.process.collector import freeze_survivors

class Term:
    def __init__(self):
        self.state = [[self] for _ in range(20_000)]

freeze_survivors()
in_memory, most = weakref.WeakSet(), 0
for _ in range(100):
    in_memory.add(term := Term())
    most = max(most, len(in_memory))
print(most)
"""


def test_cycles_that_were_frozen_while_in_use_do_not_pile_up():
    """Like a controller's term, each is large and lives through a full collection or two."""
    most = subprocess.run([sys.executable, "-c", CHURN], capture_output=True, check=True).stdout
    assert int(most) < 15
