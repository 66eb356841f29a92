"""Telling a coordinator's record that is too new from one that is of no concern."""

from typing import Any

from kafkalite.protocol.codec import Codec
from kafkalite.protocol.errors import MalformedMessage


class NewerRecord(MalformedMessage):
    """A known kind of record, with a value that some later release wrote."""


def check_value_version(value: bytes | None, codec: "Codec[Any]") -> None:
    version, newest = int.from_bytes((value or b"")[:2], signed=True), codec.versions[-1]
    if version > newest:
        raise NewerRecord(f"A record is in format {version}, and this release reads up to {newest}")
