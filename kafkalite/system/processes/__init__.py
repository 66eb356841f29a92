"""Starting, finding and stopping server processes, on Linux and macOS.

Read `process`, a handle on any process, and then `child`, which spawns one. `records` keeps the
pid files by which a stop command finds what a start command left running.
"""

from kafkalite.system.processes.child import Child, StartError, spawn
from kafkalite.system.processes.process import Process

__all__ = ["Child", "Process", "StartError", "spawn"]
