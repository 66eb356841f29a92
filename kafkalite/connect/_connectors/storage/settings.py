"""The settings that the S3 and HDFS sinks share, under Confluent's names."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import UTC, datetime
from typing import ClassVar, Literal

from kafkalite.connect import Problem, Settings, setting
from kafkalite.connect._connectors.storage.names import Names, check_steps
from kafkalite.system.java.date_patterns import formatter, tokens, words
from kafkalite.system.java.zones import zone

DEFAULT_ROTATION_MS = 60_000
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "0": "\0", "\\": "\\"}
_DAY = "'year'=yyyy/'month'=MM/'day'=dd"
_FIXED_PERIODS = {
    "DailyPartitioner": (86_400_000, _DAY),
    "HourlyPartitioner": (3_600_000, f"{_DAY}/'hour'=HH"),
}
# Confluent's patterns are Joda-Time's, in which these letters mean what they do in Java's.
_PATTERN_LETTERS = "GyMdDEaHkKhmsS"


def class_name(*choices: str) -> Callable[[str], str]:
    """Each of Confluent's connectors has these classes in a package of its own."""

    def parse(text: str) -> str:
        package, _, name = text.rpartition(".")
        if name in choices and (not package or package.startswith("io.confluent.connect.")):
            return name
        raise ValueError(f"{text[:200]!r} is not allowed. Use one of: {', '.join(choices)}.")

    return parse


def must_be(allowed: str, reason: str) -> Callable[[str], str]:
    """For a setting that stored configurations spell out, and whose other values are refused."""

    def parse(text: str) -> str:
        if text.lower() != allowed.lower():
            raise ValueError(f"Only {allowed!r} is allowed. {reason}")
        return allowed

    return parse


def _zone_name(text: str) -> str:
    zone(text)
    return text


def _path_format(text: str) -> str:
    # In Joda-Time, Y is the year. In Java it is the year that the week belongs to.
    pattern = re.sub("'[^']*'|(Y)", lambda found: "y" if found[1] else found[0], text)
    for token in tokens(pattern):
        if token.letter and token.letter not in _PATTERN_LETTERS:
            raise ValueError(
                f"{token.text} is not allowed. Use the letters Y{_PATTERN_LETTERS}, and put other "
                "text in single quotes, as in 'year'=YYYY/'month'=MM."
            )
    return pattern


format_name = class_name(
    "JsonFormat", "AvroFormat", "ParquetFormat", "ByteArrayFormat", "StringFormat"
)


class StorageSettings(Settings):
    format_class: str = setting(parse=format_name, doc="The format of the files.")
    flush_size: int = setting(at_least=1, doc="How many records of a partition end its files.")
    rotate_interval_ms: int = setting(
        default=-1, at_least=-1, doc="The span of time that a partition's files may cover."
    )
    rotate_schedule_interval_ms: int | None = setting(
        default=None,
        at_least=-1,
        doc="End files at each multiple of this after midnight. If it is not set, they end a "
        "minute, or rotate.interval.ms, after their first record arrives. -1 turns that off.",
    )
    buffer_memory: int = setting(
        default=128 * 2**20, at_least=2**16, at_most=2**32, doc="Bytes for all of a task's files."
    )
    retry_backoff_ms: int = setting(
        default=5000, at_least=0, doc="The longest wait before a failed upload is tried again."
    )
    topics_dir: str = setting(default="topics", doc="The folder that holds the topics' folders.")
    file_delim: str = setting(default="+", doc="What separates the parts of a file's name.")
    directory_delim: str = setting(default="/", parse=must_be("/", "It is what makes a folder."))
    filename_offset_zero_pad_width: int = setting(default=10, at_least=0, at_most=40)

    partitioner_class: str = setting(
        default="DefaultPartitioner",
        parse=class_name(
            "DefaultPartitioner", "FieldPartitioner", "TimeBasedPartitioner", *_FIXED_PERIODS
        ),
        doc="What decides each record's folder.",
    )
    partition_field_name: tuple[str, ...] = setting(default=(), doc="For the FieldPartitioner.")
    partition_duration_ms: int = setting(default=-1, at_least=-1, doc="The time in one folder.")
    path_format: str = setting(default="", parse=_path_format, doc="A date pattern for folders.")
    locale: str = setting(default="", doc="The language of the names of months and days.")
    timezone: str = setting(default="UTC", parse=_zone_name, doc="For folders and the schedule.")
    timestamp_extractor: Literal["Wallclock", "Record", "RecordField"] = "Wallclock"
    timestamp_field: str = setting(default="timestamp", doc="For the RecordField extractor.")

    schema_compatibility: Literal["NONE", "BACKWARD", "FORWARD", "FULL"] = "NONE"
    avro_codec: Literal["null", "deflate", "snappy", "bzip2", "xz", "zstandard"] = "null"
    parquet_codec: Literal["none", "uncompressed", "snappy", "gzip", "brotli", "lz4", "zstd"] = (
        "snappy"
    )
    json_decimal_format: Literal["BASE64", "NUMERIC"] = "BASE64"
    format_bytearray_extension: str = ".bin"
    format_bytearray_separator: str = setting(
        default="\\n", doc="What follows each value. It may have escapes, such as \\t."
    )
    connect_meta_data: str = setting(
        default="true", parse=must_be("true", "Readers pass over Connect's notes in a schema.")
    )

    behavior_on_null_values: Literal["fail", "ignore", "write"] = "fail"
    tombstone_encoded_partition: str = setting(default="tombstone", doc="Their keys' folder.")
    store_kafka_keys: bool = False
    store_kafka_headers: bool = False
    keys_format_class: str = setting(default="AvroFormat", parse=format_name)
    headers_format_class: str = setting(
        default="AvroFormat", parse=class_name("JsonFormat", "AvroFormat", "ParquetFormat")
    )

    ignored: ClassVar[Collection[str]] = (
        "storage.class",
        "schema.generator.class",
        "schema.cache.size",
        "schemas.cache.config",
        "enhanced.avro.schema.support",
        "allow.optional.map.keys",
        "shutdown.timeout.ms",
        "confluent.license",
        "confluent.topic*",
    )
    refused: ClassVar[Mapping[str, str]] = {}
    names_last_offset: ClassVar[bool] = False
    forbidden_in_names: ClassVar[str] = ""

    @property
    def names(self) -> Names:
        return Names(
            self.topics_dir.strip("/"),
            self.file_delim,
            self.filename_offset_zero_pad_width,
            self.names_last_offset,
            self.forbidden_in_names,
        )

    @property
    def period(self) -> tuple[int, str] | None:
        """The milliseconds in a folder and the pattern of its name, if time decides folders."""
        if self.partitioner_class == "TimeBasedPartitioner":
            return self.partition_duration_ms, self.path_format
        return _FIXED_PERIODS.get(self.partitioner_class)

    @property
    def separator(self) -> bytes:
        def unescape(found: re.Match[str]) -> str:
            return _ESCAPES[found[1]] if found[1] else chr(int(found[2], 16))

        escape = r"\\(?:([nrt0\\])|u([0-9a-fA-F]{4}))"
        return re.sub(escape, unescape, self.format_bytearray_separator).encode(errors="replace")

    @property
    def gzip_level(self) -> int | None:
        """For JSON and bytes. None leaves them as they are."""
        return None

    def check(self) -> Iterable[Problem]:
        if self.partitioner_class == "FieldPartitioner" and not self.partition_field_name:
            yield Problem("partition.field.name", "The FieldPartitioner needs a field's name.")
        if self.partitioner_class == "TimeBasedPartitioner":
            yield from self._check_period()
        if self.behavior_on_null_values == "write" and not self.store_kafka_keys:
            message = "A tombstone has only its key, so 'write' needs store.kafka.keys=true."
            yield Problem("behavior.on.null.values", message)
        if not re.fullmatch(r"[^/0-9]+", self.file_delim):
            yield Problem("file.delim", "Use one or more characters, but no digit or slash.")
        if not re.fullmatch(r"(\.[^/]{1,10})?", self.format_bytearray_extension):
            yield Problem("format.bytearray.extension", "Use a dot and up to ten characters.")
        if "${" in self.topics_dir:
            yield Problem("topics.dir", "Use a plain path. Each topic gets a folder inside it.")
        paths = {
            "topics.dir": self.names.root or "x",
            "file.delim": f"x{self.file_delim}x",
            "format.bytearray.extension": f"x{self.format_bytearray_extension}",
            "tombstone.encoded.partition": self.tombstone_encoded_partition,
        }
        if self.period and self.period[1]:
            paths["path.format"] = formatter(self.period[1])(datetime.now(UTC)).strip("/")
        for key, path in paths.items():
            try:
                check_steps(path, self.forbidden_in_names)
            except ValueError as error:
                yield Problem(key, str(error))

    def _check_period(self) -> Iterable[Problem]:
        if self.partition_duration_ms < 1:
            message = "The TimeBasedPartitioner needs the time in one folder, such as 3600000."
            yield Problem("partition.duration.ms", message)
        if not self.path_format:
            message = "The TimeBasedPartitioner needs a pattern, such as 'year'=YYYY/'month'=MM."
            yield Problem("path.format", message)
        is_english = re.match(r"$|(en|us)($|[-_])", self.locale, re.IGNORECASE)
        if not is_english and any(map(words, tokens(self.path_format))):
            yield Problem("locale", "Months and days have only English names. Use en, or numbers.")
