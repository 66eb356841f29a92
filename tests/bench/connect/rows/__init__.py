"""Each module here has `SCENARIOS`, by the part of their names that follows "compare/connect-"."""

import importlib
import pkgutil

SCENARIOS = {
    f"compare/connect-{name}": scenario
    for module in pkgutil.iter_modules(__path__)
    for name, scenario in importlib.import_module(f"{__name__}.{module.name}").SCENARIOS.items()
}
