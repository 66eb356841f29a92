import sys
import typing

from kafkalite.broker.api.refusal import PerItem, PerPartition
from kafkalite.broker.api.registry import HANDLERS


def test_mypy_can_infer_the_types_of_every_refusal():
    """From a lambda or a generic function it would infer `Any`, and not say so."""
    modules = {sys.modules[handler.handle.__module__] for handler in HANDLERS.values()}
    declared = [each for module in modules for each in vars(module).values()]
    results = [each.result for each in declared if isinstance(each, PerItem)]
    contents = [each.contents for each in declared if isinstance(each, PerPartition)]
    assert results
    assert contents
    for function in results + contents:
        types = typing.get_type_hints(function).values()
        assert types, f"{function.__module__} has a lambda where mypy needs a function"
        for each in types:
            is_generic = isinstance(each, typing.TypeVar) or getattr(each, "__parameters__", ())
            assert not is_generic, f"{function.__module__}.{function.__name__} is generic"
