"""Makes .proto text into a descriptor with the real protoc.

protoc runs as a child, since it prints its errors and may abort. Its one directory holds only the
schema, and it refuses imports that begin with / or hold "..", so a schema can read no other file.
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from functools import lru_cache
from importlib import import_module
from pathlib import Path

from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto, FileDescriptorSet

NAME = "default"  # of the schema's own file, as Confluent's clients have it
TIMEOUT = 20.0

_PROTOC = """
import sys
from grpc_tools._protoc_compiler import run_main
sys.exit(run_main([each.encode() for each in sys.argv]))
"""
_GOOGLE = re.compile(r"google/(protobuf|type)/[a-z_]+\.proto")
_MAP_ENTRY = re.compile(r"\boption\s+map_entry\s*=\s*true\s*;")
_MARK = "__map_entry"
_META_OPTIONS = {
    "File": "file",
    "Message": "message",
    "Field": "field",
    "Enum": "enum",
    "EnumValue": "enum_value",
}
# Confluent's clients import these without naming them in a schema's references.
_CONFLUENT = {
    "confluent/meta.proto": """package confluent; import "google/protobuf/descriptor.proto";
        message Meta { string doc = 1; map<string, string> params = 2;
                       repeated string tags = 3; repeated Rule rules = 4; }
        message Rule { string name = 1; string doc = 2; string expr = 3; string sql = 4; }"""
    + "".join(
        f"extend google.protobuf.{kind}Options {{ Meta {name}_meta = 1088; }}"
        for kind, name in _META_OPTIONS.items()
    ),
    "confluent/type/decimal.proto": """package confluent.type;
        message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }""",
    "confluent/type/variant.proto": """package confluent.type;
        message Variant { bytes metadata = 1; bytes value = 2; }""",
    "confluent/types/decimal.proto": 'import public "confluent/type/decimal.proto";',
}


def add_built_in(name: str, files: dict[str, FileDescriptorProto]) -> None:
    """Add it after its own imports, if it is one that needs no reference."""
    if name not in files and (file := _built_in(name)):
        for each in file.dependency:
            add_built_in(each, files)
        files[name] = file


@lru_cache(maxsize=100)
def _built_in(name: str) -> FileDescriptorProto | None:
    if name in _CONFLUENT:
        imports: dict[str, FileDescriptorProto] = {}
        for each in re.findall('"(.+?)"', _CONFLUENT[name]):
            add_built_in(each, imports)
        file = compile_text(f'syntax = "proto3"; {_CONFLUENT[name]}', imports)
        file.name = name
        return file
    if not _GOOGLE.fullmatch(name):
        return None
    try:
        module = import_module(name.removesuffix(".proto").replace("/", ".") + "_pb2")
    except ModuleNotFoundError:
        return None
    return FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)


def compile_text(text: str, imports: dict[str, FileDescriptorProto]) -> FileDescriptorProto:
    """Confluent's Java clients long wrote a map as a list of messages with `option map_entry`.

    Its registry holds such text. protoc refuses that option, so a reserved name stands in for it.
    """
    try:
        return tidy(_run_protoc(text, imports))
    except ValueError as error:
        if "map_entry should not be set" not in str(error):
            raise
    file = _run_protoc(_MAP_ENTRY.sub(f'reserved "{_MARK}";', text), imports)
    for message in _all_messages(file.message_type):
        if _MARK in message.reserved_name:
            message.ClearField("reserved_name")
            message.options.map_entry = True
    return tidy(file)


def _run_protoc(text: str, imports: dict[str, FileDescriptorProto]) -> FileDescriptorProto:
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory)
        (root / "source").mkdir()
        (root / "source" / NAME).write_bytes(text.encode())
        (root / "in").write_bytes(FileDescriptorSet(file=imports.values()).SerializeToString())
        flags = ["-Isource", "--descriptor_set_in=in", "-oout", "--retain_options"]
        command = [sys.executable, "-P", "-c", _PROTOC, *flags, NAME]
        try:
            done = subprocess.run(command, cwd=root, capture_output=True, timeout=TIMEOUT)
        except subprocess.TimeoutExpired:
            raise ValueError(f"protoc took more than {TIMEOUT:g} seconds over it") from None
        if done.returncode:
            raise ValueError(_explain(done.stderr.decode(errors="replace")))
        return FileDescriptorSet.FromString((root / "out").read_bytes()).file[0]


def _explain(output: str) -> str:
    found = re.findall(rf"(?m)^(?:source/)?{NAME}:(?:(\d+):(\d+):)? (?!warning)(.*)", output)
    lines = [f"line {row}, column {at}: {text}" if row else text for row, at, text in found[:5]]
    if "was not found" in output:
        lines.append("Register what it imports, and name that in its references")
    return " ".join(lines).removesuffix(".")[:1000] or f"protoc failed: {output.strip()[-200:]}"


def tidy(file: FileDescriptorProto) -> FileDescriptorProto:
    """Leave out what differs between two descriptors of one text."""
    file.name = NAME
    file.ClearField("source_code_info")
    if file.syntax == "proto2":
        file.ClearField("syntax")
    messages = list(_all_messages(file.message_type))
    for entry in (each for each in messages if each.options.map_entry):
        if [(each.name, each.number) for each in entry.field] != [("key", 1), ("value", 2)]:
            raise ValueError(f"the map's entry {entry.name} must have just a key and a value")
    for field in *file.extension, *(f for m in messages for f in (*m.field, *m.extension)):
        if field.json_name == re.sub("_+(.?)", lambda found: found[1].upper(), str(field.name)):
            field.ClearField("json_name")
    return file


def _all_messages(messages: Iterable[DescriptorProto]) -> Iterator[DescriptorProto]:
    for message in messages:
        yield message
        yield from _all_messages(message.nested_type)
