"""Starting, finding and stopping server processes, on Linux and macOS."""

from kafkalite_zk.processes.child import Child, StartError, spawn
from kafkalite_zk.processes.process import Process

__all__ = ["Child", "Process", "StartError", "spawn"]
