"""A broker's copy of the cluster, as the controller last described it."""

from collections import OrderedDict

import trio

from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.control import ClusterUpdate, Identity
from kafkalite.broker.metadata.model import ALL_BROKERS, NO_CONTROLLER, Cluster, Config, Topic
from kafkalite.broker.metadata.setting_changes import log_changes
from kafkalite.broker.metadata.settings import Settings
from kafkalite.protocol.errors import ApiError, ErrorCode

_DELETIONS_KEPT = 20_000  # twice as many as one request may make


def settings_of(broker_id: int, static: Settings, broker_configs: dict[str, Config]) -> Settings:
    return static.with_dynamic(
        broker_configs.get(str(broker_id), {}), broker_configs.get(ALL_BROKERS, {})
    )


class MetadataCache(Cluster):
    def __init__(self, cluster_id: str, broker_id: int, settings: Settings) -> None:
        super().__init__()
        self.cluster_id = cluster_id
        self.broker_id = broker_id
        self.broker_epoch = -1
        self.controller_id = NO_CONTROLLER
        self.settings = self.static_settings = settings
        self.topic_names: dict[bytes, str] = {}
        # The latest deletions, with the name if it was known. A topic may be absent without one.
        self.deleted_topics: OrderedDict[bytes, str | None] = OrderedDict()
        self.changes = 0  # how many updates it has had
        self._version = (-1, -1)  # controller epoch, sequence
        self._waiting = trio.lowlevel.ParkingLot()

    @property
    def identity(self) -> Identity:
        return Identity(self.broker_id, self.broker_epoch)

    @property
    def default_replication_factor(self) -> int:
        given = self.settings.given(config_keys.DEFAULT_REPLICATION_FACTOR)
        return given or self.fit_replicas(self.settings[config_keys.DEFAULT_REPLICATION_FACTOR])

    def fit_replicas(self, wanted: int) -> int:
        """As many of these as there are brokers to take them."""
        return max(1, min(wanted, sum(map(self.is_active, self.brokers))))

    async def wait_for_change(self) -> None:
        await self._waiting.park()

    def registered(self, broker_epoch: int) -> None:
        self.broker_epoch = broker_epoch
        self._waiting.unpark_all()

    def fence_controllers_before(self, controller_epoch: int) -> None:
        self._version = max(self._version, (controller_epoch, -1))

    def apply(self, update: ClusterUpdate) -> None:
        """Raises `ApiError`, and changes nothing, if the update is stale."""
        if (update.controller_epoch, update.sequence) < self._version:
            raise ApiError(ErrorCode.STALE_CONTROLLER_EPOCH)
        # A newer epoch is fine: the controller may hear of a registration before its owner does.
        if update.broker_id != self.broker_id or update.broker_epoch < self.broker_epoch:
            raise ApiError(ErrorCode.STALE_BROKER_EPOCH)
        self._version = update.controller_epoch, update.sequence
        self.changes += 1
        if self.controller_id != NO_CONTROLLER:  # the first update changes nothing, it only tells
            self._log_settings(update)
        self.controller_id = update.controller_id
        self.brokers = {broker.id: broker for broker in update.brokers}
        if update.broker_configs != self.broker_configs:
            self.broker_configs = update.broker_configs
            self.settings = settings_of(self.broker_id, self.static_settings, self.broker_configs)
        for topic_id in update.deleted_topic_ids:
            self.deleted_topics.setdefault(topic_id, self.topic_names.get(topic_id))
            if len(self.deleted_topics) > _DELETIONS_KEPT:
                self.deleted_topics.popitem(last=False)
        if update.is_complete:
            self.topics, self.topic_names = {}, {}
        for topic_id in update.deleted_topic_ids:
            if name := self.topic_names.pop(topic_id, None):
                del self.topics[name]
        for changed in update.topics:
            self._merge(changed)
        self._waiting.unpark_all()

    def _log_settings(self, update: ClusterUpdate) -> None:
        before, after = self.broker_configs, update.broker_configs
        for name in sorted(before.keys() | after.keys()):
            subject = "all brokers" if name == ALL_BROKERS else f"broker {name}"
            log_changes(subject, before.get(name, {}), after.get(name, {}))
        for topic in update.topics:
            known = self.topics.get(topic.name)
            config = known.config if known and known.id == topic.id else {}
            log_changes(f"topic {topic.name}", config, topic.config)

    def _merge(self, changed: Topic) -> None:
        topic = self.topics.get(changed.name)
        if topic and topic.id == changed.id:
            topic.config = changed.config
            topic.partitions.update(changed.partitions)
            return
        if topic:
            self.topic_names.pop(topic.id, None)  # two topics may have been given one id
        self.topics[changed.name] = changed
        self.topic_names[changed.id] = changed.name
