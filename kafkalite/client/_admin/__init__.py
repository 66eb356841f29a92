"""Managing topics, settings, groups and partitions.

A command makes one or two calls and exits. So each of these modules, with the messages that it
needs, is imported when it is first named, as in `_admin.topics.create`.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kafkalite.client._admin import (  # noqa: F401
        acls,
        configs,
        groups,
        log_dirs,
        partitions,
        quotas,
        reassignments,
        topics,
        transactions,
        users,
    )
else:

    def __getattr__(name):
        if not find_spec(f"{__name__}.{name}"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return import_module(f"{__name__}.{name}")
