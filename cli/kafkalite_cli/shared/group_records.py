"""The records of `__consumer_offsets`, in the three ways that Kafka's tools print them."""

import json
import re
from base64 import b64encode
from contextlib import suppress
from typing import Any

from kafkalite import client
from kafkalite.broker.coordination.records import NO_TIME
from kafkalite.broker.groups.classic.records import GroupEntry
from kafkalite.broker.groups.consumer.records import MemberEntry
from kafkalite.broker.groups.offsets.records import OffsetEntry
from kafkalite.broker.groups.records import Entry, decode
from kafkalite.protocol.consumer_protocol import (
    PROTOCOL_TYPE,
    decode_assignment,
    decode_subscription,
)
from kafkalite.protocol.errors import MalformedMessage
from kafkalite.protocol.records import Record


def dumped(record: Record) -> tuple[bytes, bytes]:
    """The key and the payload of `kl-dump-log --offsets-decoder`."""
    entry = decode(record)
    key = _json({"type": str(_version(record.key)), "data": _key_data(entry)})
    if entry.value is None:
        return key, b"<DELETE>"
    return key, _json({"version": str(_version(record.value)), "data": _value_data(entry)})


def commit_line(record: "client.Record", *, as_json: bool) -> bytes:
    """What the console consumer prints. Only a commit gets a line."""
    entry = decode(Record(record.offset, record.timestamp, record.key, record.value))
    if not isinstance(entry, OffsetEntry):
        return b""
    if not as_json:
        return _commit_as_text(entry)
    key = {"version": _version(record.key), "data": _key_data(entry)}
    value = entry.value and {"version": _version(record.value), "data": _value_data(entry)}
    return _json({"key": key, "value": value}) + b"\n"


def _commit_as_text(entry: OffsetEntry) -> bytes:
    text = "NULL"
    if value := entry.value:
        epoch = ".empty" if value.leader_epoch < 0 else f"[{value.leader_epoch}]"
        expiry = "None" if value.expire_timestamp == NO_TIME else f"Some({value.expire_timestamp})"
        text = (
            f"OffsetAndMetadata(offset={value.offset}, leaderEpoch=Optional{epoch}, "
            f"metadata={value.metadata}, commitTimestamp={value.commit_timestamp}, "
            f"expireTimestamp={expiry})"
        )
    topic, partition = entry.key
    return f"[{entry.group_id},{topic},{partition}]::{text}\n".encode()


def _key_data(entry: Entry) -> dict[str, object]:
    if isinstance(entry, MemberEntry):
        return {"group": entry.group_id, "memberId": entry.member_id}
    if not isinstance(entry, OffsetEntry):
        return {"group": entry.group_id}
    topic, partition = entry.key
    return {"group": entry.group_id, "topic": topic, "partition": partition}


def _value_data(entry: Entry) -> object:
    data = _plain(entry.value)
    if data.get("expireTimestamp") == NO_TIME:
        del data["expireTimestamp"]
    if isinstance(entry, GroupEntry) and entry.value and entry.value.protocol_type == PROTOCOL_TYPE:
        for member, shown in zip(entry.value.members, data["members"], strict=True):
            with suppress(MalformedMessage):  # Members may send any bytes.
                shown["subscription"] = _plain(decode_subscription(member.subscription))
                shown["assignment"] = _plain(decode_assignment(member.assignment))
    return data


def _plain(value: Any) -> Any:
    """A message as JSON's types, with its fields named in camel case."""
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, bytes | memoryview):
        return b64encode(value).decode()
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return {
        re.sub("_(.)", lambda found: found[1].upper(), name): _plain(getattr(value, name))
        for name in type(value).__annotations__
    }


def _version(data: bytes | None) -> int:
    return int.from_bytes((data or b"")[:2])


def _json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()
