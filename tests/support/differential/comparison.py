"""Walks two replies side by side, and finds every field in which they differ."""

import dataclasses
from typing import NamedTuple

from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.fields import RECORDS, fields_at
from tests.support.differential import batches
from tests.support.differential.counterparts import CLOCKS, ID_KINDS

MISSING = "(missing)"
ERROR_CODES = ("error_code", "partition_error_code")
_PROSE = ("error_message", "batch_index_error_message", "documentation")
_OF_THE_MACHINE = ("log_dir", "total_bytes", "usable_bytes")  # each side need only know its own
_PLACEMENT = ("leader_id", "replica_nodes", "isr_nodes")
# What an entry of a list is known by: the first of these that it has.
_KEYS = (
    *("api_key", "resource_name", "group_id", "transactional_id", "key", "name", "topic"),
    *("topic_id", "user"),
    *("member_id", "partition_index", "partition_id", "partition", "index", "node_id"),
    *("broker_id", "batch_index", "first_offset", "producer_id"),
)
# Kafka answers in the order of its hash tables. Only in these lists does order mean something.
_ORDERED = ("synonyms", "batches", "records")


class Difference(NamedTuple):
    path: tuple  # the names of the fields that lead to it
    keys: tuple  # which entry of each list on the way
    kafkas: object
    ours: object
    codes: tuple = (0, 0)  # Kafka's error and ours, in the nearest struct that has one

    @property
    def field(self):
        return ".".join(self.path)

    def __str__(self):
        kafkas, ours = (ErrorCode(code).name for code in self.codes)
        return (
            f"{self.field} of {list(self.keys)}: {self.kafkas!r:.300} in Kafka ({kafkas}), "
            f"{self.ours!r:.300} here ({ours})"
        )


def plain(value, version):
    """A reply as dicts and lists, with only the fields that its version has."""
    if isinstance(value, list):
        return [plain(item, version) for item in value]
    if not dataclasses.is_dataclass(value):
        return value
    fields = {}
    for field in fields_at(type(value), version):
        if field.present:
            item = getattr(value, field.name)
            is_data = field.kind is RECORDS and item is not None
            fields[field.name] = batches.unpack(item) if is_data else plain(item, version)
    return fields


def values_of(tree, *names):
    """At any depth."""
    if isinstance(tree, dict):
        yield from (tree[name] for name in names if name in tree)
        tree = list(tree.values())
    if isinstance(tree, list):
        for item in tree:
            yield from values_of(item, *names)


class Comparison:
    def __init__(self, counterparts, placed_freely=()):
        self._counterparts = counterparts
        self._placed_freely = placed_freely

    def differences(self, kafkas, ours):
        return list(self._walk(Difference((), (), kafkas, ours)))

    def _walk(self, at):
        kafkas, ours = at.kafkas, at.ours
        if isinstance(kafkas, dict) and isinstance(ours, dict):
            for name in ERROR_CODES:
                if name in kafkas and (kafkas[name] or ours[name]):
                    at = at._replace(codes=(kafkas[name], ours[name]))
                    if kafkas[name] != ours[name]:  # then the rest answers another question
                        yield Difference((*at.path, name), at.keys, *at.codes, at.codes)
                        return
            for name in kafkas | ours:
                values = kafkas.get(name, MISSING), ours.get(name, MISSING)
                yield from self._walk(Difference((*at.path, name), at.keys, *values, at.codes))
        elif isinstance(kafkas, list) and isinstance(ours, list) and _has_structs(kafkas + ours):
            for key, *values in self._line_up(at.path[-1], kafkas, ours):
                yield from self._walk(Difference(at.path, (*at.keys, key), *values, at.codes))
        elif not self._agree(at):
            yield at

    def _line_up(self, name, kafkas, ours):
        field = next((key for key in _KEYS if key in (kafkas + ours)[0]), None)
        if name in _ORDERED or field is None:
            for index in range(max(len(kafkas), len(ours))):
                pair = [side[index] if index < len(side) else MISSING for side in (kafkas, ours)]
                yield index, *pair
            return
        left, strangers = list(ours), []
        for entry in kafkas:
            if (twin := self._twin(field, entry, left)) is None:
                strangers.append(entry)
            else:
                yield entry[field], entry, left.pop(twin)
        for entry in strangers:  # an id that is seen for the first time has no twin yet
            yield entry[field], entry, left.pop(0) if left and field in ID_KINDS else MISSING
        for entry in left:
            yield entry[field], MISSING, entry

    def _twin(self, field, entry, candidates):
        wanted = {field: entry[field]}
        for other in ("resource_type", "group_instance_id"):
            wanted |= {other: entry[other]} if other in entry else {}
        if entry[field] is None and "topic_id" in entry:
            wanted["topic_id"] = entry["topic_id"]
        wanted = {k: self._counterparts.ours(ID_KINDS.get(k), v) for k, v in wanted.items()}
        return next((i for i, c in enumerate(candidates) if wanted.items() <= c.items()), None)

    def _agree(self, at):
        name, kafkas, ours = at.path[-1] if at.path else "", at.kafkas, at.ours
        if MISSING in (kafkas, ours):
            return False
        if name in _PROSE:  # the wording is free, but we must not say less, nor warn of nothing
            is_said = kafkas not in (None, "", "NONE")
            return bool(ours) == is_said or (bool(ours) and any(at.codes))
        if name in _OF_THE_MACHINE:
            return kafkas == ours or not {kafkas, ours} & {"", -1, 0}
        if name == "partitions":  # a transaction's, which are a set
            return sorted(kafkas) == sorted(ours)
        if name in ID_KINDS and not (any(at.codes) and kafkas == ours == 0):  # left unset
            return self._counterparts.match(ID_KINDS[name], kafkas, ours)
        if name in _PLACEMENT and at.keys in self._placed_freely:
            kafkas, ours = ([x] if isinstance(x, int) else x for x in (kafkas, ours))
            return len(kafkas) == len(ours) and all(
                self._counterparts.match(at.keys, *brokers)
                for brokers in zip(kafkas, ours, strict=True)
            )
        return kafkas == ours or (name in CLOCKS and self._counterparts.same_moment(kafkas, ours))


def _has_structs(items):
    return bool(items) and isinstance(items[0], dict)
