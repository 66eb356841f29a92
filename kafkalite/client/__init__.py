"""A Kafka client for trio. `kafkalite.client.blocking` has the same for plain scripts.

The public names are listed in `__init__.pyi`, where type checkers and editors look. Each is loaded
when first used, so that a command does not wait at start-up for the parts that it never calls.
"""

import os
import re
from importlib import import_module

_STUB = __loader__.get_data(os.path.join(__path__[0], "__init__.pyi")).decode()
_MODULES = {name: module for module, name in re.findall(r"(?m)^from (\S+) import (\w+)", _STUB)}

__all__ = sorted(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
