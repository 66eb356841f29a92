"""Adds a schema to a subject, if the subject's level of compatibility allows it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, get_args

import msgspec

from kafkalite.registry._format import MAX_PROBLEMS, Parsed, Problem, Roles, too_deep
from kafkalite.registry._model import MAX_ID, Code, Reference, RegistryError, Schema, SchemaType
from kafkalite.registry._parsing import parse
from kafkalite.registry._server.request import Request
from kafkalite.registry._server.state import Entry, State, guid_of, store

MAX_RECORD_BYTES = 1_000_000  # A topic takes a little more than this, by default.
MAX_SUBJECT_LENGTH = 1000


class _Reference(msgspec.Struct):
    name: str
    subject: str
    version: int


class _Body(msgspec.Struct, rename="camel"):
    schema: str | None = None
    schema_type: str | None = None
    references: list[_Reference] | None = None
    id: int | None = None
    version: int | None = None
    metadata: dict[str, Any] | None = None
    rule_set: dict[str, Any] | None = None


@contextmanager
def as_invalid(what: str = "Invalid schema") -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError) as error:
        cause = too_deep() if isinstance(error, RecursionError) else error
        raise RegistryError(f"{what}: {cause}.", Code.INVALID_SCHEMA) from None


def parse_stored(state: State, schema: Schema) -> Parsed:
    def resolve(reference: Reference) -> Schema:
        if entry := state.subjects.get(reference.subject, {}).get(reference.version):
            return entry.schema
        raise ValueError(f"subject {reference.subject} has no version {reference.version}")

    return parse(schema, resolve)


class Candidate:
    """The schema in a request's body, in the form in which it would be stored."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self.body = body = request.read_body(_Body)
        self._normalize = request.flag("normalize") or bool(request.setting("normalize"))
        with as_invalid():
            kind: Any = (body.schema_type or "AVRO").upper()
            if kind not in get_args(SchemaType):
                raise ValueError(f"there is no schemaType {kind!r}. Use AVRO, JSON or PROTOBUF")
            if not (body.schema or "").strip():
                raise ValueError('it is empty. Give its text as a string, under "schema"')
            if any((body.metadata or {}).values()) or any((body.rule_set or {}).values()):
                raise ValueError("this registry has no data contracts: no metadata, no ruleSet")
            given = Schema(body.schema or "", kind, tuple(map(self._pin, body.references or ())))
            self._require_small(len(given.text))
            self._given = given
            self.parsed = self._parse(given)
            self.schema = self._stored_form(given, self.parsed)
        self.guid = guid_of(self.schema)

    def _parse(self, given: Schema) -> Parsed:
        try:
            return parse_stored(self._request.state, given)
        except ValueError as error:
            is_proto = given.text.lstrip().startswith(("syntax", "message", "package"))
            if not self.body.schema_type and (is_proto or '"properties"' in given.text):
                hint = f'"schemaType": "{"PROTOBUF" if is_proto else "JSON"}"'
                raise ValueError(f"{error}. It was read as Avro, for lack of {hint}") from None
            raise

    def _pin(self, reference: _Reference) -> Reference:
        for entry in reversed(self._request.state.versions(reference.subject)):
            if reference.version in (-1, entry.version):
                return Reference(reference.name, entry.subject, entry.version)
        raise ValueError(
            f"its reference {reference.name} is to version {reference.version} "
            f"of subject {reference.subject}, which does not exist"
        )

    def _stored_form(self, schema: Schema, parsed: Parsed) -> Schema:
        if self._normalize:
            return Schema(parsed.normalized(), schema.type, tuple(sorted(schema.references)))
        return schema._replace(text=parsed.text)

    def _require_small(self, size: int) -> None:
        if size > MAX_RECORD_BYTES:
            message = f"The schema is too large: it may take {MAX_RECORD_BYTES:,} bytes at most."
            raise RegistryError(message, Code.TOO_LARGE)

    def as_known(self) -> tuple[int, Schema]:
        """Its id and spelling in any subject, or else the next id.

        A schema that was fetched from here keeps its id, even if it was stored normalized.
        """
        state = self._request.state
        for schema in (self.schema,) if self._normalize else (self._given, self.schema):
            if ids := state.ids.get(guid_of(schema)):
                return min(ids), schema
        return state.last_id + 1, self.schema

    def find_in(self, entries: list[Entry]) -> Entry | None:
        """The newest with this schema. Another registry may have spelt it in another way."""
        newest_first = entries[::-1]
        same = next((each for each in newest_first if each.schema == self.schema), None)
        return same or next(filter(self._is_spelt_otherwise, newest_first), None)

    def _is_spelt_otherwise(self, entry: Entry) -> bool:
        if entry.schema.type != self.schema.type:
            return False
        if self._normalize not in entry.guids:
            try:
                parsed = parse_stored(self._request.state, entry.schema)
                entry.guids[self._normalize] = guid_of(self._stored_form(entry.schema, parsed))
            except ValueError:
                entry.guids[self._normalize] = ""
        return entry.guids[self._normalize] == self.guid

    def problems(self, entries: list[Entry]) -> list[Problem]:
        """With these versions, by the subject's level. Most levels look at the last only."""
        level = self._request.level()
        found: list[Problem] = []
        for entry in reversed(entries if level.endswith("_TRANSITIVE") else entries[-1:]):
            if level != "NONE" and all(each.is_warning for each in found):
                with as_invalid(f"Cannot compare the schema with version {entry.version}"):
                    found += self._problems_with(entry, level)
        return sorted(dict.fromkeys(found), key=lambda each: each.is_warning)[:MAX_PROBLEMS]

    def _problems_with(self, entry: Entry, level: str) -> Iterator[Problem]:
        new, old = "the new schema", f"version {entry.version}"
        if entry.schema.type != self.schema.type:
            yield Problem("", f"{old} is {entry.schema.type}, and {new} is {self.schema.type}.")
            return
        lenient = self._request.setting("compatibilityPolicy") == "LENIENT"
        earlier = parse_stored(self._request.state, entry.schema)
        if not level.startswith("FORWARD"):
            yield from self.parsed.problems_reading(earlier, Roles(new, old), lenient)
        if not level.startswith("BACKWARD"):
            yield from earlier.problems_reading(self.parsed, Roles(old, new), lenient)

    def check_new(self) -> None:
        with as_invalid():
            self.parsed.check_new()

    def store_as(self, entry: Entry) -> Entry:
        key, value = store(entry)
        self._require_small(len(key) + len(value or b""))
        self._request.changes.append((key, value))
        return entry


def register(request: Request, candidate: Candidate) -> tuple[Entry, list[Problem]]:
    """The subject's version with this schema, new or not, and any warnings."""
    state, subject = request.state, request.subject
    id, version = (max(each or 0, 0) for each in (candidate.body.id, candidate.body.version))
    live = state.versions(subject)
    if known := candidate.find_in([each for each in live if version in (0, each.version)]):
        if id in (0, known.id):
            return known, []
        if request.mode() != "IMPORT":
            message = f"The schema is registered with id {known.id}, not {id}."
            raise RegistryError(message, Code.ID_MISMATCH)
    request.require_writable()
    next_version = max(state.subjects.get(subject, ()), default=0) + 1
    if request.mode() == "IMPORT":
        entry = Entry(subject, version or next_version, id, candidate.schema)
        _check_import(state, entry)
        return candidate.store_as(entry), []
    if id or version not in (0, next_version):
        message = f"Subject {subject} is not in import mode, so it chooses ids and versions itself."
        raise RegistryError(message, Code.NOT_PERMITTED)
    candidate.check_new()
    problems = candidate.problems(live)
    if refusals := [str(each) for each in problems if not each.is_warning]:
        message = (
            f"Schema being registered is incompatible with an earlier schema for subject "
            f'"{subject}", whose level is {request.level()}. {" ".join(refusals)}'
        )
        raise RegistryError(message, Code.INCOMPATIBLE)
    id, schema = candidate.as_known()
    if max(id, next_version) > MAX_ID:
        raise RegistryError(f"Ids and versions end at {MAX_ID}.", Code.NOT_PERMITTED)
    return candidate.store_as(Entry(subject, next_version, id, schema)), problems


def check_subject(subject: str) -> None:
    if subject.startswith(":."):
        problem = "This registry has no contexts, so a subject cannot begin with ':.'"
    elif not subject.isprintable() or not 0 < len(subject) <= MAX_SUBJECT_LENGTH:
        problem = f"A subject has from 1 to {MAX_SUBJECT_LENGTH} printable characters"
    elif subject in ("__GLOBAL", "__EMPTY", "*"):
        problem = f"The subject {subject} is reserved"
    else:
        return
    raise RegistryError(f"{problem}.", Code.INVALID_SUBJECT)


def _check_import(state: State, entry: Entry) -> None:
    taken = state.subjects.get(entry.subject, {}).get(entry.version)
    if not 0 < entry.id <= MAX_ID or entry.version > MAX_ID:
        problem = f'Subject {entry.subject} is in import mode, so give an "id" from 1 to {MAX_ID}'
    elif any(each.schema != entry.schema for each in state.uses.get(entry.id, {}).values()):
        problem = f"Id {entry.id} belongs to another schema"
    elif taken and taken.id != entry.id:
        problem = f"Version {entry.version} of {entry.subject} has id {taken.id} already"
    else:
        return
    raise RegistryError(f"{problem}.", Code.NOT_PERMITTED)
