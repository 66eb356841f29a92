"""How rows are written in a record's key or value.

`kafka`, `delimited` and `json` need no schema. `registered` works with those that have one, which
`avro`, `json_schema` and `protobuf` describe to it as `shapes`.
"""

from kafkalite.registry import MemoryRegistry as MemorySchemas
from kafkalite.registry import Registry as Schemas
from kafkalite.sql._formats import delimited, json, kafka, registered
from kafkalite.sql._formats.format import FORMATS, Format, RowCodec
from kafkalite.sql._formats.registered import infer_columns, register_schema
from kafkalite.sql._types import Columns

__all__ = [
    "FORMATS",
    "Format",
    "MemorySchemas",
    "RowCodec",
    "Schemas",
    "infer_columns",
    "register_schema",
    "row_codec",
]


def row_codec(
    format: Format, columns: Columns, topic: str, schemas: Schemas | None, *, blocks: bool = True
) -> RowCodec:
    """One that never `blocks` raises the client's LookupNeeded when it must ask the registry."""
    if not columns:
        return RowCodec(lambda data: (), lambda row: None)
    match format.name:
        case "KAFKA":
            return kafka.codec(columns[0][1])
        case "DELIMITED":
            return delimited.codec(columns, format.separator)
        case "JSON":
            return json.codec(columns, format.wraps(columns))
        case "PROTOBUF_NOSR":
            return registered.bare_protobuf_codec(format, columns)
    return registered.codec(format, columns, topic, schemas, blocks)
