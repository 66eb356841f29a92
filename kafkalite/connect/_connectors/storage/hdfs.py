"""The HDFS sink, over the name node's RPC protocol.

A file is written under a name that nobody else uses and then renamed, so no lease is ever shared.
"""

import contextlib
import posixpath
import threading
import uuid
from collections.abc import Collection, Iterator, Mapping
from typing import ClassVar
from urllib.parse import urlsplit

from kafkalite.connect import ConnectError, Outage, setting
from kafkalite.connect._connectors.storage.names import Name, digest
from kafkalite.connect._connectors.storage.settings import StorageSettings, format_name, must_be
from kafkalite.connect._connectors.storage.sink import StorageSink
from kafkalite.connect._connectors.storage.store import Stamp, Store

_RPC_PORT = 8020


def _hdfs_url(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme != "hdfs" or not parts.hostname or parts.port == 0:
        raise ValueError("Use the name node's RPC address, such as hdfs://localhost:9000.")
    return text.rstrip("/")


class HdfsSettings(StorageSettings):
    hdfs_url: str = setting(parse=_hdfs_url, aliases=["store.url"], doc="The name node's address.")
    format_class: str = setting(default="AvroFormat", parse=format_name, doc="The files' format.")
    hadoop_conf_dir: str | None = setting(default=None, doc="Where hdfs-site.xml is.")
    hdfs_authentication_kerberos: str = setting(
        default="false", parse=must_be("false", "Kerberos is not supported.")
    )
    hive_integration: str = setting(
        default="false", parse=must_be("false", "Make an external table over topics.dir instead.")
    )

    # The Hive and Kerberos settings do nothing while those two are off.
    ignored: ClassVar[Collection[str]] = (
        *StorageSettings.ignored,
        "hadoop.home",
        "logs.dir",
        "hive.*",
        "connect.hdfs.*",
        "hdfs.namenode.principal",
        "kerberos.*",
    )
    refused: ClassVar[Mapping[str, str]] = {
        "topic.capture.groups.regex": "Rename topics with the RegexRouter transform instead.",
    }
    names_last_offset: ClassVar[bool] = True
    forbidden_in_names: ClassVar[str] = ":"


class Hdfs(Store):
    key = "hdfs.url"

    def __init__(self, settings: HdfsSettings, config_dir: str | None) -> None:
        super().__init__(settings.hdfs_url, settings.names)
        from hdfs_native import Client

        self._claiming = threading.Lock()
        url = urlsplit(settings.hdfs_url)
        self._base = f"{url.path}/"
        # With no port, the host is a name service that the configuration describes.
        port = "" if url.port or config_dir else f":{_RPC_PORT}"
        # The sink tries again by itself, and says why meanwhile.
        retries = {
            "dfs.client.failover.max.attempts": "3",
            "dfs.client.failover.sleep.base.millis": "50",
        }
        with self._explained():
            self._client = Client(f"hdfs://{url.netloc}{port}", retries, config_dir)

    def probe(self) -> None:
        with self._explained():
            self._client.get_file_info("/")

    def list(self, folder: str) -> Iterator[tuple[str, int]]:
        with self._explained():
            try:
                self._client.get_file_info(self._base + folder)
            except FileNotFoundError:
                return
            for status in self._client.list_status(self._base + folder, recursive=True):
                if not status.isdir:
                    yield status.path.removeprefix(self._base), status.modification_time

    def read(self, path: str) -> bytes:
        with self._explained():
            return self._client.read(self._base + path).read()

    def stamp(self, name: Name, extension: str) -> Stamp | None:
        if (written := self._written(self.names.path(name, extension))) is None:
            return None
        if name.origin:
            return Stamp(name.origin, name.last)
        claimed = self._written(self._claim_path(name))
        is_ours = claimed is not None and claimed <= written
        return Stamp(self.read(self._claim_path(name)).decode() if is_ours else None, name.last)

    def claim(self, name: Name) -> bool:
        """A file has no metadata of ours, so the first origin takes a partition's plain names."""
        path, origin = self._claim_path(name), name.origin.encode()
        with self._claiming:
            is_new = self._written(path) is None and self.create(path, origin, Stamp(None, None))
        return is_new or self.read(path) == origin

    def _claim_path(self, name: Name) -> str:
        """Hadoop's readers pass over names that begin with an underscore."""
        return f"{self.names.of_topic(name.topic)}/_origin+{name.partition}"

    def _written(self, path: str) -> int | None:
        with self._explained(), contextlib.suppress(FileNotFoundError):
            return self._client.get_file_info(self._base + path).modification_time
        return None

    def create(self, path: str, data: bytes, stamp: Stamp, replace: bool = False) -> bool:
        # Every attempt at one file uses this folder, so the last clears up after those that died.
        attempts = posixpath.join(self._base, self.names.root, "+tmp", digest(path, 16))
        temporary, target = f"{attempts}/{uuid.uuid4().hex}", self._base + path
        is_new = replace or self._written(path) is None
        with self._explained():
            if is_new:
                with self._client.create(temporary) as file:
                    file.write(data)
                self._client.mkdirs(posixpath.dirname(target), create_parent=True)
                try:
                    self._client.rename(temporary, target, overwrite=replace)
                except FileExistsError:
                    is_new = False
            self._client.delete(attempts, recursive=True)
        return is_new

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, RuntimeError, ValueError) as error:
            text = str(error).partition("\n\tat ")[0].partition("\\n\\tat ")[0]
            is_refusal = "Permission denied" in text or "AccessControl" in text
            raise (ConnectError if is_refusal else Outage)(f"{self.location}: {text}") from None


class HdfsSink(StorageSink[HdfsSettings]):
    """Writes topics to files in HDFS, exactly once."""

    def connect(self) -> Store:
        directory = self.settings.hadoop_conf_dir
        return Hdfs(self.settings, str(self.context.allowed_path(directory)) if directory else None)
