"""The converters, transforms and predicates that come with Connect, by Java's class names.

Each is given as `module:attribute`, so that naming one imports nothing.
"""

_KAFKA = "org.apache.kafka.connect."
_CONVERTERS = "kafkalite.connect._converters."
_TRANSFORMS = "kafkalite.connect._transforms."

CONVERTERS = {
    f"{package}.{name}Converter": f"{_CONVERTERS}{module}:{name}Converter"
    for package, module, names in (
        (_KAFKA + "json", "json", "Json"),
        (_KAFKA + "storage", "simple", "String SimpleHeader"),
        (_KAFKA + "converters", "simple", "ByteArray Boolean Short Integer Long Float Double"),
        ("io.confluent.connect.avro", "registered", "Avro"),
        ("io.confluent.connect.json", "registered", "JsonSchema"),
        ("io.confluent.connect.protobuf", "registered", "Protobuf"),
    )
    for name in names.split()
}

_OF_KEY_OR_VALUE = {
    "cast": "Cast",
    "fields": "ExtractField Flatten HoistField InsertField MaskField ReplaceField "
    "SetSchemaMetadata",
    "headers": "HeaderFrom",
    "timestamps": "TimestampConverter",
}
_OF_RECORD = {
    "fields": "ValueToKey",
    "headers": "DropHeaders InsertHeader",
    "routing": "Filter RegexRouter TimestampRouter",
}
TRANSFORMS = {
    f"{_KAFKA}transforms.{name}{part}": f"{_TRANSFORMS}{module}:{name}{attribute}"
    for table, parts in ((_OF_KEY_OR_VALUE, {"$Key": ".Key", "$Value": ""}), (_OF_RECORD, {"": ""}))
    for module, names in table.items()
    for name in names.split()
    for part, attribute in parts.items()
} | {"io.debezium.transforms.ExtractNewRecordState": _TRANSFORMS + "debezium:ExtractNewRecordState"}

PREDICATES = {
    f"{_KAFKA}transforms.predicates.{name}": f"{_TRANSFORMS}routing:{name}"
    for name in ("HasHeaderKey", "RecordIsTombstone", "TopicNameMatches")
}
