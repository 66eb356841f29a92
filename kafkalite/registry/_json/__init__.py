"""JSON Schema, from draft 4 to 2020-12. A `$ref` leads into the schema or its references only."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from functools import cached_property
from typing import Any, Self
from urllib.parse import urljoin

import jsonschema
import msgspec
from jsonschema.exceptions import best_match
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT7, specification_with

from kafkalite.client import JSON
from kafkalite.registry._format import (
    PREFIX_BYTES,
    Codec,
    Misfit,
    Parsed,
    Problem,
    Roles,
    decode_exact_json,
    encode_json,
    load_json,
    load_schema,
    too_deep,
)
from kafkalite.registry._json.accepting import Accept, Acceptors, unsure
from kafkalite.registry._json.compatibility import Comparison
from kafkalite.registry._model import Schema

_LISTS_OF_SCHEMAS = ("allOf", "anyOf", "oneOf", "items", "prefixItems")
_SAMPLE = 20


class JsonSchema(Parsed):
    def __init__(self, text: str, references: Mapping[str, Self]) -> None:
        self.document: Any = load_schema(text)
        if not isinstance(self.document, dict | bool):
            raise ValueError("a JSON Schema is an object, true or false")
        self.text = encode_json(self.document).decode()
        self._references = references
        dialect = self.document.get("$schema") if isinstance(self.document, dict) else None
        # People write the drafts' addresses with either scheme.
        address = str(dialect).partition("://")[2].rstrip("#")
        scheme = "https" if "/draft/" in address else "http"
        self._draft = specification_with(f"{scheme}://{address}", default=DRAFT7)
        self._validator: Any = jsonschema.validators.validator_for(
            {"$schema": f"{scheme}://{address}"}, default=jsonschema.Draft7Validator
        )
        self._drafts: set[str] = {self._draft.name}.union(*(r._drafts for r in references.values()))
        self._check(self.document)

    def _check(self, document: Any) -> None:
        check_schema: Any = self._validator.check_schema
        try:
            with _recursing():
                check_schema(_sampled(document), format_checker=None)  # Patterns may be Java's.
        except jsonschema.SchemaError as error:
            raise _explain(error) from None

    def _resources(self, exact: bool) -> tuple[Any, Registry[Any]]:
        """The document, and all that it may refer to. Such a registry fetches nothing."""
        load = decode_exact_json if exact else msgspec.json.decode
        root = self._draft.create_resource(load(self.text))
        found: dict[str, Resource[Any]] = {"": root}
        waiting = [(root.id() or "", self)]
        while waiting:
            base, schema = waiting.pop()
            for name, target in schema._references.items():
                if (address := urljoin(base, name)) not in found:
                    found[address] = target._draft.create_resource(load(target.text))
                    found.setdefault(name, found[address])
                    waiting.append((urljoin(address, found[address].id() or ""), target))
        return root.contents, Registry().with_resources(found.items())

    @cached_property
    def linked(self) -> Any:
        """A copy in which each `$ref` holds its target, and no longer the target's address."""
        document, registry = self._resources(exact=True)
        root = self._draft.create_resource(document)
        waiting, seen, links = [(root, registry.resolver().in_subresource(root))], set(), []
        while waiting:
            resource, resolver = waiting.pop()
            if not isinstance(node := resource.contents, dict) or id(node) in seen:
                continue
            seen.add(id(node))
            if "$ref" in node:
                target = self._follow(node["$ref"], resolver)
                links.append((node, target.contents))
                waiting.append((self._draft.create_resource(target.contents), target.resolver))
            for each in resource.subresources():
                if isinstance(each.contents, dict):
                    waiting.append((each, resolver.in_subresource(each)))
        for node, contents in links:
            if self._draft.name.startswith("draft-0"):  # These ignore what is beside a `$ref`.
                node.clear()
            node["$ref"] = contents
        return document

    @cached_property
    def surely_accepts(self) -> Accept:
        try:
            # Drafts differ on what is beside a `$ref`, and `linked` follows only one of them.
            return Acceptors().of(self.linked) if len(self._drafts) == 1 else unsure
        except (ValueError, TypeError, AttributeError, KeyError, RecursionError):
            return unsure  # Another registry may have stored a schema that is partly wrong.

    def _follow(self, address: str, resolver: Any) -> Any:
        try:
            target = resolver.lookup(address)
        except (Unresolvable, TypeError, AttributeError, ValueError):
            raise ValueError(
                f"the $ref {address!r} leads nowhere. The registry fetches nothing, so register "
                "that schema and name it in the references"
            ) from None
        if not isinstance(target.contents, dict | bool):
            raise ValueError(f"the $ref {address!r} leads to something that is not a schema")
        return target

    def normalized(self) -> str:
        return msgspec.json.encode(self.document, order="sorted").decode()

    def check_new(self) -> None:
        if self._draft.name.startswith("draft-0") and isinstance(self.document, dict):
            # People write this later keyword with no $schema, and these drafts do not look into it.
            self._check({"definitions": self.document.get("$defs", {})})
        try:
            self.linked  # noqa: B018 - it raises for a $ref that leads nowhere
        except (TypeError, AttributeError):  # The draft's own check does not look everywhere.
            raise ValueError("a $ref leads to something that is not a schema") from None

    def problems_reading(self, writer: Self, roles: Roles, lenient: bool) -> list[Problem]:
        try:
            return Comparison(roles, lenient).problems(self.linked, writer.linked)
        except (TypeError, AttributeError, ArithmeticError):
            raise ValueError("a keyword has a value of the wrong kind") from None

    def codec(self, id: int, schema: Schema, message: str | None = None) -> "JsonCodec":
        # With decimals, 0.07 is a multiple of 0.01. With floats it is not.
        document, registry = self._resources(exact=True)
        checker = self._validator.TYPE_CHECKER.redefine("integer", _is_integer)
        kind = jsonschema.validators.extend(self._validator, type_checker=checker)  # type: ignore[no-untyped-call]
        return JsonCodec(id, schema, self, kind(document, registry=registry))


@contextmanager
def _recursing() -> Iterator[None]:
    """jsonschema's Rust code turns a RecursionError into a panic, which would end the program."""
    try:
        yield
    except BaseException as error:
        if type(error).__name__ == "PanicException":  # It cannot be imported.
            raise RecursionError from None
        raise


def _sampled(node: Any, key: str = "", parent: str = "") -> Any:
    """With long lists of values cut short, since a draft's check compares each pair in them."""
    if isinstance(node, dict):
        return {name: _sampled(each, name, key) for name, each in node.items()}
    if not isinstance(node, list):
        return node
    if key in _LISTS_OF_SCHEMAS and parent not in ("dependencies", "dependentRequired"):
        return [_sampled(each) for each in node]
    texts = [each for each in node if isinstance(each, str)]
    others = [each for each in node if not isinstance(each, str)]
    return texts[:_SAMPLE] + others[:_SAMPLE] if others and len(node) > _SAMPLE else node


def _is_integer(checker: object, value: object) -> bool:
    return type(value) is int or (isinstance(value, Decimal) and value == value.to_integral())


def _explain(error: jsonschema.ValidationError | jsonschema.SchemaError) -> Misfit:
    found = Misfit(error.message if len(error.message) < 300 else f"...{error.message[-300:]}")
    for step in reversed(error.absolute_path):
        found.under(f"[{step}]" if isinstance(step, int) else step)
    return found


class JsonCodec(Codec):
    """Values are checked when they are written. Confluent's readers do not check, by default."""

    def __init__(self, id: int, schema: Schema, parsed: JsonSchema, validator: Any) -> None:
        super().__init__(id, schema, parsed.document)
        self._parsed = parsed
        self._validator = validator

    @property
    def linked(self) -> Any:
        return self._parsed.linked

    def encode(self, value: Any) -> bytes:
        try:
            data = encode_json(value)
        except (TypeError, OverflowError) as error:
            raise ValueError(str(error)) from None
        except RecursionError:
            raise too_deep() from None
        if b"null" in data:
            _refuse_nan(value)
        return self.from_json(data)

    def decode(self, data: bytes, raw: bool = False) -> Any:
        try:
            return (decode_exact_json if raw else JSON.decode)(data[PREFIX_BYTES:])
        except RecursionError:
            raise too_deep() from None

    def to_json(self, data: bytes, *, standard: bool = False) -> str:
        return encode_json(load_json(data[PREFIX_BYTES:], exact=True)).decode()

    def from_json(self, text: str | bytes) -> bytes:
        value = load_json(text, exact=True)
        try:
            is_valid = self._parsed.surely_accepts(value)
            error = None if is_valid else self._best_error(value)
        except RecursionError:
            raise too_deep() from None
        except Exception as cause:  # such as a pattern that is Java's, and not Python's
            raise ValueError(f"schema {self.id} cannot check it: {cause}") from None
        if error:
            raise _explain(error)
        return self._prefix + encode_json(value)

    def _best_error(self, value: Any) -> Any:
        with _recursing():
            return best_match(self._validator.iter_errors(value))


def _refuse_nan(value: Any) -> None:
    """msgspec would write null in its place."""
    if isinstance(value, float) and value - value != 0:
        raise Misfit(f"JSON has no {value}")
    if isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            _refuse_nan(each)
