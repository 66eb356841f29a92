"""The S3 sink. An object is one conditional PUT, with its `Stamp` as metadata."""

import configparser
import contextlib
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, ClassVar, Literal
from urllib.parse import urlsplit

from kafkalite.connect import ConnectError, Outage, Problem, setting
from kafkalite.connect._connectors.storage.names import Name
from kafkalite.connect._connectors.storage.settings import StorageSettings, must_be
from kafkalite.connect._connectors.storage.sink import StorageSink
from kafkalite.connect._connectors.storage.store import Stamp, Store

_ORIGIN, _LAST = "kafka-origin", "kafka-last-offset"
_DEFAULT_PROVIDERS = ("DefaultAWSCredentialsProviderChain", "DefaultCredentialsProvider")


def _http_url(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("Use an address such as http://localhost:9000.")
    return text.rstrip("/")


def _bucket(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{1,254}", text):
        raise ValueError("Use the bucket's name alone, with no s3://. A folder goes in topics.dir.")
    return text


def _region(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", text):
        raise ValueError("Use a region's name, such as eu-west-1.")
    return text


def _provider(text: str) -> str:
    if text.rpartition(".")[2] not in _DEFAULT_PROVIDERS:
        raise ValueError(
            "A Java class cannot be loaded. Leave this out, and give keys in aws.access.key.id and "
            "aws.secret.access.key, or in the worker's environment."
        )
    return text


class S3Settings(StorageSettings):
    s3_bucket_name: str = setting(parse=_bucket, doc="The bucket, which must exist.")
    s3_region: str = setting(default="us-west-2", parse=_region, doc="The bucket's region.")
    store_url: str | None = setting(default=None, parse=_http_url, doc="For a server not at AWS.")
    aws_access_key_id: str | None = setting(default=None, doc="By default, the worker's own.")
    aws_secret_access_key: str | None = setting(default=None, secret=True)
    s3_credentials_provider_class: str | None = setting(default=None, parse=_provider)
    s3_path_style_access_enabled: bool = True
    s3_proxy_url: str | None = setting(default=None, parse=_http_url)
    s3_compression_type: Literal["none", "gzip"] = setting(
        default="none", doc="For JSON and bytes."
    )
    s3_compression_level: int = setting(default=-1, at_least=-1, at_most=9)
    s3_ssea_name: Literal["AES256", "aws:kms"] | None = None
    s3_sse_kms_key_id: str | None = None
    s3_acl_canned: (
        Literal[
            "private",
            "public-read",
            "public-read-write",
            "authenticated-read",
            "aws-exec-read",
            "bucket-owner-read",
            "bucket-owner-full-control",
            "log-delivery-write",
        ]
        | None
    ) = None
    s3_object_tagging: str = setting(
        default="false", parse=must_be("false", "An object's metadata has its last offset.")
    )
    s3_wan_mode: str = setting(
        default="false", parse=must_be("false", "Give the accelerated endpoint in store.url.")
    )
    s3_part_retries: int = setting(default=3, at_least=0, at_most=100)
    s3_retry_backoff_ms: int = setting(default=200, at_least=1, at_most=60_000)
    enable_conditional_writes: bool = setting(
        default=True, doc="Turn it off for a server that refuses If-None-Match."
    )

    ignored: ClassVar[Collection[str]] = (
        *StorageSettings.ignored,
        "s3.part.size",
        "s3.elastic.buffer.*",
        "s3.http.send.expect.continue",
        "s3.send.digest",
        "max.files.scan.limit",
        "max.write.duration.ms",
    )
    refused: ClassVar[Mapping[str, str]] = {
        "s3.credentials.provider.*": "Give keys, or a role in the worker's environment.",
        "s3.sse.customer.key": "Use s3.ssea.name, with AES256 or aws:kms.",
        "s3.proxy.*": "Put the user and the password in s3.proxy.url.",
        "s3.schema.partition.affix.type": "Route each schema to a topic's name with a transform.",
    }

    @property
    def gzip_level(self) -> int | None:
        return self.s3_compression_level if self.s3_compression_type == "gzip" else None

    def check(self) -> Iterable[Problem]:
        yield from super().check()
        if bool(self.aws_access_key_id) != bool(self.aws_secret_access_key):
            key = "aws.secret.access.key" if self.aws_access_key_id else "aws.access.key.id"
            yield Problem(key, "Give both aws.access.key.id and aws.secret.access.key, or neither.")
        if self.s3_sse_kms_key_id and self.s3_ssea_name != "aws:kms":
            yield Problem("s3.sse.kms.key.id", "This needs s3.ssea.name=aws:kms.")
        if self.gzip_level is not None and self.format_class in ("AvroFormat", "ParquetFormat"):
            message = "This compresses only JSON and bytes. Use avro.codec or parquet.codec."
            yield Problem("s3.compression.type", message, is_warning=True)


def credentials(settings: S3Settings) -> dict[str, str | None]:
    """In the order of AWS's own tools. With none, obstore asks the environment and the machine."""
    if settings.aws_access_key_id:
        return {
            "access_key_id": settings.aws_access_key_id,
            "secret_access_key": settings.aws_secret_access_key,
        }
    if "AWS_ACCESS_KEY_ID" in os.environ:
        return {}
    path = Path(os.environ.get("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials")).expanduser()
    profiles = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        profiles.read(path, encoding="utf-8-sig")
    except (configparser.Error, UnicodeError):  # Their messages would show the keys.
        raise ConnectError(f"{path} is not a file of AWS credentials.") from None
    profile = os.environ.get("AWS_PROFILE", "default")
    names = ("access_key_id", "secret_access_key", "session_token")
    return {name: profiles.get(profile, f"aws_{name}", fallback=None) for name in names}


class S3(Store):
    key = "s3.bucket.name"

    def __init__(self, settings: S3Settings) -> None:
        from obstore.store import S3Store

        bucket, endpoint = settings.s3_bucket_name, settings.store_url
        super().__init__(f"s3://{bucket}", settings.names)
        self._is_conditional = settings.enable_conditional_writes
        if endpoint and not settings.s3_path_style_access_enabled:
            endpoint = endpoint.replace("://", f"://{bucket}.", 1)
        config = {
            "region": settings.s3_region,
            "endpoint": endpoint,
            "virtual_hosted_style_request": not settings.s3_path_style_access_enabled,
            "server_side_encryption": settings.s3_ssea_name,
            "sse_kms_key_id": settings.s3_sse_kms_key_id,
            **credentials(settings),
        }
        options = {
            "allow_http": bool(endpoint and endpoint.startswith("http:")) or None,
            "timeout": timedelta(minutes=10),
            "proxy_url": settings.s3_proxy_url,
            "default_headers": settings.s3_acl_canned and {"x-amz-acl": settings.s3_acl_canned},
        }
        self._bucket = S3Store(
            bucket,
            config=_given(config),
            client_options=_given(options),
            retry_config={
                "max_retries": settings.s3_part_retries,
                "backoff": {"init_backoff": timedelta(milliseconds=settings.s3_retry_backoff_ms)},
            },
        )

    def probe(self) -> None:
        with self._explained():
            next(iter(self._bucket.list(self.names.root or None, chunk_size=1)), None)

    def list(self, folder: str) -> Iterator[tuple[str, int]]:
        with self._explained():
            for page in self._bucket.list(folder, chunk_size=1000):
                for one in page:
                    yield one["path"], int(one["last_modified"].timestamp() * 1000)

    def read(self, path: str) -> bytes:
        with self._explained():
            return bytes(self._bucket.get(path).bytes())

    def stamp(self, name: Name, extension: str) -> Stamp | None:
        return self._stamp(self.names.path(name, extension))

    def _stamp(self, path: str) -> Stamp | None:
        with self._explained(), contextlib.suppress(FileNotFoundError):
            found = self._bucket.get(path, options={"head": True}).attributes
            last = found.get(_LAST, "")
            return Stamp(found.get(_ORIGIN), int(last) if last.isdecimal() else None)
        return None

    def create(self, path: str, data: bytes, stamp: Stamp, replace: bool = False) -> bool:
        from obstore.exceptions import AlreadyExistsError

        if not (replace or self._is_conditional) and self._stamp(path):
            return False
        with self._explained():
            try:
                self._bucket.put(
                    path,
                    data,
                    attributes={_ORIGIN: str(stamp.origin), _LAST: str(stamp.last)},
                    mode="create" if self._is_conditional and not replace else "overwrite",
                    use_multipart=False,
                )
            except AlreadyExistsError:
                return False
        return True

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        from obstore.exceptions import BaseError

        try:
            yield
        except (BaseError, OSError) as error:
            text = str(error).partition("\n\nDebug source")[0]
            said = re.findall(r"<(?:Code|Message)>([^<]*)", text)
            message = f"{self.location}: {': '.join(said) or text}"
            # Waiting does not cure what the server refuses, except for a timeout or a conflict.
            is_refusal = re.search(r"status code: (4(?!08|09|29)|501)", text)
            is_refusal = None if "RequestTimeout" in said else is_refusal
            raise (ConnectError if is_refusal else Outage)(message) from None


def _given(options: Mapping[str, object]) -> Any:
    return {key: value for key, value in options.items() if value is not None}


class S3Sink(StorageSink[S3Settings]):
    """Writes topics to files in S3, exactly once."""

    def connect(self) -> Store:
        return S3(self.settings)
