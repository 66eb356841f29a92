"""A real cluster for tests, which breaks on command. Only the names listed here are public.

pytest imports this package in every run, for the plugin, so each name is loaded when first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Cluster", "ClusterError", "Fault", "User"]

if TYPE_CHECKING:
    from kafkalite.testing._cluster import Cluster, ClusterError, Fault, User
else:

    def __getattr__(name):
        if name in __all__:
            return getattr(import_module(f"{__name__}._cluster"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__
