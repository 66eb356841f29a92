"""What the records of the `_schemas` topic add up to. Their form is Confluent's."""

import hashlib
import logging
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import UUID

import msgspec

from kafkalite.compacted import Change
from kafkalite.registry._model import Schema, schema_from_json, schema_to_json

logger = logging.getLogger(__name__)

# Compaction removes every trace of a schema that was deleted for good, so its id is kept here.
# Confluent's registry reads past a NOOP.
_LAST_ID = "kafkalite.last-id"


@dataclass(frozen=True)
class Entry:
    subject: str
    version: int
    id: int
    schema: Schema
    deleted: bool = False
    contract: Any = None  # The "metadata" and "ruleSet" that another registry stored with it.
    # Of its schema as we would spell it, normalized or not. Kept, since parsing can be slow.
    guids: dict[bool, str] = field(default_factory=dict, compare=False)

    def to_json(self) -> dict[str, Any]:
        head = {"subject": self.subject, "version": self.version, "id": self.id}
        return head | schema_to_json(self.schema) | dict(self.contract or {})


def guid_of(schema: Schema) -> str:
    return str(UUID(bytes=hashlib.sha256(msgspec.json.encode(schema)).digest()[:16]))


def _change(kind: str, subject: str | None, value: object, version: int | None = None) -> Change:
    """Compaction compares keys as bytes, so the order of their fields matters."""
    rest = {"magic": 0} if version is None else {"version": version, "magic": 1}
    key = msgspec.json.encode({"keytype": kind, "subject": subject} | rest)
    return key, None if value is None else msgspec.json.encode(value)


def store(entry: Entry) -> Change:
    value = entry.to_json() | {"deleted": entry.deleted}
    return _change("SCHEMA", entry.subject, value, entry.version)


def erase(entry: Entry) -> Change:
    return _change("SCHEMA", entry.subject, None, entry.version)


def soft_delete(subject: str, version: int | None) -> Change:
    """Of every version up to this one. None removes the record that said so."""
    return _change("DELETE_SUBJECT", subject, version and {"subject": subject, "version": version})


def configure(subject: str | None, config: dict[str, Any] | None) -> Change:
    return _change("CONFIG", subject, config and {"subject": subject} | config)


def set_mode(subject: str | None, mode: str | None) -> Change:
    return _change("MODE", subject, mode and {"subject": subject, "mode": mode})


def keep_last_id(id: int) -> Change:
    return _change("NOOP", _LAST_ID, {"format": 1, "id": id})


class _Key(msgspec.Struct):
    keytype: str
    subject: str | None = None
    version: int = 0


class State:
    """The subject None stands for the whole registry."""

    def __init__(self) -> None:
        self.subjects: dict[str, dict[int, Entry]] = {}
        self.uses: dict[int, dict[tuple[str, int], Entry]] = {}  # by id
        self.ids: dict[str, set[int]] = {}  # by GUID. An import can give a schema a second id.
        self.configs: dict[str | None, dict[str, Any]] = {}
        self.modes: dict[str | None, str] = {}
        self.last_id = 0
        self.unreadable = 0

    def apply(self, key: bytes, value: bytes | None, offset: int = -1) -> None:
        try:
            found = msgspec.json.decode(key, type=_Key)
            if found.keytype != "NOOP" or found.subject == _LAST_ID:
                fields = msgspec.json.decode(value, type=dict) if value else None
                self._apply(found, fields)
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            self.unreadable += 1
            logger.warning("Skipped the record at offset %d of the topic: %r", offset, error)

    def _apply(self, key: _Key, fields: dict[str, Any] | None) -> None:
        subject = key.subject or ""
        if subject.startswith(":."):
            raise ValueError("it belongs to a context, whose ids are its own")
        match key.keytype:
            case "SCHEMA":
                if fields:  # The id is taken, even if the rest cannot be read.
                    self.last_id = max(self.last_id, msgspec.convert(fields["id"], int))
                entry = fields and _entry(key, fields)
                self._remove(subject, key.version)
                if entry:
                    self._add(entry)
            case "DELETE_SUBJECT" if fields:
                for each in self.versions(subject):
                    if each.version <= fields["version"]:
                        self._add(replace(each, deleted=True))
            case "CLEAR_SUBJECT" if fields:
                for each in self.entries(deleted=True):
                    if each.deleted and subject in ("", each.subject):
                        self._remove(each.subject, each.version)
            case "CONFIG":
                self.configs.pop(key.subject, None)
                if fields:
                    kept = {k: v for k, v in fields.items() if v is not None and k != "subject"}
                    self.configs[key.subject] = kept
            case "MODE":
                self.modes.pop(key.subject, None)
                if fields:
                    self.modes[key.subject] = msgspec.convert(fields["mode"], str)
            case "NOOP" if fields:
                self.last_id = max(self.last_id, fields["id"])

    def _add(self, entry: Entry) -> None:
        self.subjects.setdefault(entry.subject, {})[entry.version] = entry
        self.uses.setdefault(entry.id, {})[entry.subject, entry.version] = entry
        self.ids.setdefault(guid_of(entry.schema), set()).add(entry.id)

    def _remove(self, subject: str, version: int) -> None:
        if not (entry := self.subjects.get(subject, {}).pop(version, None)):
            return
        if not self.subjects[subject]:
            del self.subjects[subject]
        del self.uses[entry.id][subject, version]
        if not self.uses[entry.id]:
            del self.uses[entry.id]
        if all(each.schema != entry.schema for each in self.uses.get(entry.id, {}).values()):
            self.ids[guid := guid_of(entry.schema)].discard(entry.id)
            if not self.ids[guid]:
                del self.ids[guid]

    def versions(self, subject: str, deleted: bool = False) -> list[Entry]:
        """Oldest first. With `deleted`, also those that are soft-deleted."""
        entries = sorted(self.subjects.get(subject, {}).items())
        return [entry for _, entry in entries if deleted or not entry.deleted]

    def entries(self, deleted: bool = False) -> list[Entry]:
        return [each for name in sorted(self.subjects) for each in self.versions(name, deleted)]


def _entry(key: _Key, fields: dict[str, Any]) -> Entry:
    schema = msgspec.convert(msgspec.to_builtins(schema_from_json(fields)), Schema)
    contract = {name: fields[name] for name in ("metadata", "ruleSet") if fields.get(name)}
    deleted = bool(fields.get("deleted"))
    return Entry(key.subject or "", key.version, fields["id"], schema, deleted, contract)
