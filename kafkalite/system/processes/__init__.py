"""Starting, finding and stopping server processes, on Linux and macOS."""

from kafkalite.system.processes.child import Child, StartError, spawn
from kafkalite.system.processes.process import Process

__all__ = ["Child", "Process", "StartError", "spawn"]
