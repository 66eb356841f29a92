"""What the page shows of a schema registry, and records that are written by its schemas."""

import contextlib
import difflib
import math
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, TypeVar

import msgspec
import trio

from kafkalite.dashboard.selection import Page, Selection, matching
from kafkalite.records.escapes import visible
from kafkalite.registry import Registry, RegistryClient, RegistryError, Schema, Version
from kafkalite.system.extras import MissingExtra
from kafkalite.web.errors import HttpError

T = TypeVar("T")

REGISTRY_TIMEOUT = 2.5  # for the registry's client, so that the page hears why before it gives up

_PAGE_TIMEOUT = 4.5
_CACHED_FOR = 3.0
_MAX_COMPARED_LINES = 3000  # Comparing may take the square of this.


class Subjects:
    def __init__(self, registry: RegistryClient | None) -> None:
        self.is_connected = registry is not None
        self._registry = registry
        self._renew_at = -math.inf

    @property
    def registry(self) -> Registry | None:
        """It soon forgets its schemas, since a new cluster has others by the same ids."""
        if self._registry and trio.current_time() > self._renew_at:
            self._registry = self._registry.uncached()
            self._renew_at = trio.current_time() + _CACHED_FOR
        return self._registry

    async def listed(self, selection: Selection) -> Page[dict[str, Any]]:
        return await self._ask(lambda registry: _subjects(registry, selection))

    async def one(self, selection: Selection) -> dict[str, Any] | None:
        return await self._ask(lambda registry: _subject(registry, selection))

    async def by_id(self, selection: Selection) -> dict[str, Any] | None:
        return await self._ask(
            lambda registry: _unless_missing(lambda: _by_id(registry, selection.id))
        )

    async def of_topic(self, selection: Selection) -> dict[str, bool]:
        """Whether its keys and its values have a subject, by Confluent's usual names."""
        names = await self._ask(lambda registry: registry.subjects())
        return {part: f"{selection.name}-{part}" in names for part in ("key", "value")}

    async def encode(self, part: str, subject: str, text: str) -> bytes:
        """From JSON, by the subject's latest version."""

        def encode(registry: Registry) -> bytes:
            latest = registry.version(subject)
            try:
                return registry.codec(latest.id).from_json(text)
            except ValueError as error:
                schema = f"version {latest.version} of {subject}"
                raise HttpError(f"The {part} does not fit {schema}: {error}.") from None
            except MissingExtra as error:
                raise HttpError(str(error)) from None

        return await self._ask(encode)

    async def _ask(self, work: Callable[[Registry], T]) -> T:
        if not (registry := self.registry):
            raise HttpError("The dashboard knows no schema registry.", HTTPStatus.CONFLICT)
        with trio.move_on_after(_PAGE_TIMEOUT):
            return await trio.to_thread.run_sync(work, registry, abandon_on_cancel=True)
        raise HttpError("The schema registry is slow to answer.", HTTPStatus.SERVICE_UNAVAILABLE)


def _subjects(registry: Registry, selection: Selection) -> Page[dict[str, Any]]:
    live = set(registry.subjects())
    names = set(registry.subjects(deleted=True)) - live if selection.deleted else live

    def row(name: str) -> dict[str, Any]:
        numbers = _unless_missing(lambda: registry.versions(name, selection.deleted))
        latest = numbers and _unless_missing(lambda: registry.version(name, max(numbers), True))
        if not (numbers and latest):
            return {"name": name}  # It has just been deleted.
        level = None if selection.deleted else registry.level(name)
        return _outline(latest) | {"versions": len(numbers), "level": level}

    return selection.page_of(matching(selection.filter, sorted(names)), row)


def _subject(registry: Registry, selection: Selection) -> dict[str, Any] | None:
    """With one of its versions, by default the latest. `shown` is None if it has no such one."""
    name = selection.name
    if not (numbers := _unless_missing(lambda: sorted(registry.versions(name, deleted=True)))):
        return None
    live = _unless_missing(lambda: registry.versions(name)) or []
    number = selection.version or max(live or numbers)
    shown = None
    if number in numbers:
        earlier = max((each for each in numbers if each < number), default=None)
        shown = _version(registry, registry.version(name, number, deleted=True), earlier)
    return {
        "versions": numbers,
        "deleted": sorted(set(numbers).difference(live)),
        "level": registry.level(name),
        "mode": registry.mode(name),
        "shown": shown,
    }


def _by_id(registry: Registry, id_: int) -> dict[str, Any]:
    users, schema = registry.versions_of(id_), registry.schema(id_)
    return {"type": schema.type, "text": "\n".join(_lines(schema)), "versions": users}


def _outline(version: Version) -> dict[str, Any]:
    subject, number, id_, schema = version
    return {"name": subject, "version": number, "id": id_, "type": schema.type}


def _version(registry: Registry, version: Version, earlier: int | None) -> dict[str, Any]:
    lines, changes = _lines(version.schema), None
    if earlier is not None:
        before = _lines(registry.version(version.subject, earlier, deleted=True).schema)
        if max(len(lines), len(before)) <= _MAX_COMPARED_LINES:
            context = _MAX_COMPARED_LINES
            changes = list(difflib.unified_diff(before, lines, n=context))[3:]  # past its headings
    users = _unless_missing(lambda: registry.referenced_by(version.subject, version.version))
    return _outline(version) | {
        "text": "\n".join(lines),
        "earlier": earlier,
        "changes": changes,
        "references": [each._asdict() for each in version.schema.references],
        "referenced_by": users or [],
    }


def _lines(schema: Schema) -> list[str]:
    text = schema.text
    if schema.type != "PROTOBUF":
        with contextlib.suppress(msgspec.DecodeError, RecursionError):
            text = msgspec.json.format(text, indent=2)
    return [visible(line) for line in text.replace("\r\n", "\n").rstrip().split("\n")]


def _unless_missing(ask: Callable[[], T]) -> T | None:
    try:
        return ask()
    except RegistryError as error:
        if error.status == HTTPStatus.NOT_FOUND and error.code != error.status:  # not a bare 404
            return None
        raise
