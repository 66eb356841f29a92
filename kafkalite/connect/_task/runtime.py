"""What all the tasks of one worker share."""

from collections.abc import Mapping
from pathlib import Path

from kafkalite.client import Security
from kafkalite.connect._settings import under
from kafkalite.connect._task.clients import ROLES, Clients
from kafkalite.connect._task.metrics import Metrics
from kafkalite.connect._task.offset_file import OffsetFile
from kafkalite.connect._task.offsets import Offsets
from kafkalite.connect._task.parsing import CONVERTER_KEYS, Parser, security_of
from kafkalite.connect._task.settings import WorkerSettings

_PREFIXES = tuple(f"{key}." for key in (*CONVERTER_KEYS, *ROLES))


class Runtime:
    """Raises `ConfigError`. Of the worker's `properties`, it reads only those that it `knows`."""

    def __init__(
        self, properties: Mapping[str, str], bootstrap: str, security: Security | None = None
    ) -> None:
        parser = Parser()
        own = {key: text for key, text in properties.items() if WorkerSettings.knows(key)}
        self.properties = properties
        self.settings = settings = WorkerSettings.parse(own)
        for key in CONVERTER_KEYS:
            parser.converter(key, *self.converter(key))
        shared = security_of(properties)
        securities = {}
        for role in ROLES:
            merged = shared | security_of(properties, f"{role}.")
            securities[role] = security if merged == shared else parser.security(merged, f"{role}.")
        parsed = {role: parser.client(role, self.client(role), f"{role}.") for role in ROLES}
        parser.raise_errors()
        self.clients = Clients(bootstrap, parsed, securities)
        self.is_exactly_once = settings.exactly_once_source_support == "enabled"
        self.directories = [Path(one).expanduser().absolute() for one in settings.directories]
        self.metrics = Metrics()
        # Only a group of workers has these. The config topic holds passwords as they were given.
        self.config_topic = properties.get("config.storage.topic")
        kinds = ("config", "offset", "status") if self.config_topic else ()
        self.internal_topics = {properties.get(f"{kind}.storage.topic") for kind in kinds} - {None}
        name = settings.offset_storage_file_filename
        self._file = OffsetFile(Path(name).expanduser()) if name else None
        # The offsets' topic is the worker's, so the worker's own login reads it.
        self._own = Clients(bootstrap, parsed, dict.fromkeys(ROLES, security))

    @staticmethod
    def knows(key: str) -> bool:
        return WorkerSettings.knows(key) or key.startswith(_PREFIXES)

    def open(self) -> None:
        """Lock and read the offsets' file, if there is one. Raises `ConnectError`."""
        if self._file:
            self._file.open()

    def close(self) -> None:
        if self._file:
            self._file.close()

    def converter(self, key: str) -> tuple[str, dict[str, str]]:
        """The name and the options of the worker's `key.converter`, say."""
        return getattr(self.settings, key.replace(".", "_")), under(f"{key}.", self.properties)

    def client(self, role: str) -> dict[str, str]:
        options = under(f"{role}.", self.properties)
        if options.get("bootstrap.servers") == self.properties.get("bootstrap.servers"):
            options.pop("bootstrap.servers", None)
        return options

    def sink_group(self, connector: str, config: Mapping[str, str]) -> str:
        own = config.get("consumer.override.group.id", "").strip()
        return own or self.client("consumer").get("group.id", "").strip() or f"connect-{connector}"

    def transactional_id(self, connector: str, task: int) -> str:
        return f"{self.settings.group_id}-{connector}-{task}"

    def offsets(self, config: Mapping[str, str]) -> Offsets:
        """Where a source with this configuration has its offsets."""
        shared = None if self._file else self.settings.offset_storage_topic
        own = config.get("offsets.storage.topic", "").strip()
        partitions = self.settings.offset_storage_partitions
        return Offsets(self._own, self._file, shared, own if own != shared else "", partitions)
