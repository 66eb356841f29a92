"""A quick test that a value fits a JSON Schema. A function is made once for each schema.

It knows only the common keywords, and says False where it is unsure. jsonschema, which is some
twenty times slower, then gives the verdict and the reason.
"""

import operator
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import jsonschema

from kafkalite.registry._json.keywords import Node

Accept = Callable[[Any], bool]  # of decoded JSON, whose fractions are decimals

_CLASSES: dict[str, tuple[type, ...]] = {
    "null": (type(None),),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, Decimal),
    "string": (str,),
    "array": (list,),
    "object": (dict,),
}
_BOUNDS = {
    "minimum": operator.ge,
    "maximum": operator.le,
    "exclusiveMinimum": operator.gt,
    "exclusiveMaximum": operator.lt,
}
_SIZES = {
    f"{end}{what}": (kind, compare)
    for end, compare in (("min", operator.ge), ("max", operator.le))
    for what, kind in (("Length", str), ("Items", list), ("Properties", dict))
}
_DRAFTS = (
    jsonschema.Draft4Validator,
    jsonschema.Draft7Validator,
    jsonschema.Draft201909Validator,
    jsonschema.Draft202012Validator,
)
_CHECKED = {keyword for draft in _DRAFTS for keyword in draft.VALIDATORS} - {"format"}
_OF_OBJECTS = {"properties", "required", "additionalProperties"}


def unsure(value: Any) -> bool:
    return False


class Acceptors:
    def __init__(self) -> None:
        self._made: dict[int, Accept] = {}

    def of(self, node: Node) -> Accept:
        if not isinstance(node, dict):  # A list is the older form of "prefixItems".
            return (lambda value: True) if node is True else unsure
        if (key := id(node)) not in self._made:
            self._made[key] = lambda value: self._made[key](value)  # for its own parts to find
            tests = [self._keyword(k, node[k]) for k in node.keys() & _CHECKED - _OF_OBJECTS]
            if node.keys() & _OF_OBJECTS:
                tests.append(self._object(node))
            self._made[key] = _all(tests)
        return self._made[key]

    def _keyword(self, keyword: str, given: Any) -> Accept:
        match keyword:
            case "type":
                classes = _classes(given)
                return lambda value: type(value) in classes
            case "$ref":
                return self.of(given)
            case "allOf":
                return _all([self.of(each) for each in given])
            case "anyOf" | "oneOf" if keyword == "anyOf" or _are_apart(given):
                branches = [self.of(each) for each in given]
                return lambda value: any(branch(value) for branch in branches)
            case "items":
                item = self.of(given)
                return lambda value: type(value) is not list or all(map(item, value))
            case "enum":
                texts = {each for each in given if type(each) is str}
                return lambda value: type(value) is str and value in texts
        if keyword in _BOUNDS and type(given) in _CLASSES["number"]:
            within = _BOUNDS[keyword]
            return lambda value: type(value) not in (int, Decimal) or within(value, given)
        if keyword in _SIZES:
            kind, within = _SIZES[keyword]
            return lambda value: type(value) is not kind or within(len(value), given)
        return unsure

    def _object(self, node: dict[str, Any]) -> Accept:
        declared = {name: self.of(each) for name, each in node.get("properties", {}).items()}
        other = self.of(node.get("additionalProperties", True))
        required = set(node.get("required", ()))

        def accept(value: Any) -> bool:
            if type(value) is not dict:
                return True
            for name, item in value.items():
                if not declared.get(name, other)(item):
                    return False
            return value.keys() >= required

        return accept


def _all(tests: list[Accept]) -> Accept:
    def accept(value: Any) -> bool:
        for test in tests:  # noqa: SIM110 - twice as quick as all()
            if not test(value):
                return False
        return True

    return tests[0] if len(tests) == 1 else accept


def _classes(types: str | list[str]) -> set[type]:
    return {
        each for name in ([types] if isinstance(types, str) else types) for each in _CLASSES[name]
    }


def _are_apart(branches: list[Node]) -> bool:
    """Whether no value can fit two, as with the usual way to say "or null"."""
    if not all(isinstance(each, dict) and "type" in each for each in branches):
        return False
    classes = [kind for each in branches for kind in _classes(each["type"])]
    return len(classes) == len(set(classes))
