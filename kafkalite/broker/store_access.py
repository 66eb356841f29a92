"""How a broker reaches a real ZooKeeper, and which znodes it keeps from others."""

from functools import partial

from kafkalite.broker.config import BrokerConfig, ConfigError
from kafkalite.broker.metadata import config_keys
from kafkalite.store.interface import Connector
from kafkalite_zk.client.protection import Protection
from kafkalite_zk.client.store import open_kazoo_store

# Everything that kafkalite or Kafka keeps at the top of the tree.
SUBTREES = (
    "/admin",
    "/brokers",
    "/cluster",
    "/config",
    "/consumers",
    "/controller",
    "/controller_epoch",
    "/delegation_token",
    "/feature",
    "/isr_change_notification",
    "/kafka-acl",
    "/kafka-acl-changes",
    "/kafka-acl-extended",
    "/kafka-acl-extended-changes",
    "/kafkalite",
    "/latest_producer_id_block",
    "/log_dir_event_notification",
)
_SECRET = ("/config/users", "/config/brokers", "/delegation_token/tokens")  # as in Kafka
PROTECTION = Protection(SUBTREES, lambda path: path.startswith(_SECRET))


def zookeeper_connector(config: BrokerConfig) -> Connector:
    _refuse_a_way_past_logins(config)
    return partial(
        open_kazoo_store,
        config.settings[config_keys.ZOOKEEPER_CONNECT],
        session_timeout=config.settings[config_keys.SESSION_TIMEOUT_MS] / 1000,
        connection_timeout=config.settings[config_keys.CONNECTION_TIMEOUT_MS] / 1000,
        access=config.zookeeper_access,
        protection=PROTECTION if config.settings[config_keys.ZOOKEEPER_SET_ACL] else None,
    )


def _refuse_a_way_past_logins(config: BrokerConfig) -> None:
    settings = config.settings
    has_passwords = any(security.mechanisms for security in config.secured_listeners.values())
    has_logins = has_passwords or (config.secured_listeners and settings[config_keys.AUTHORIZER])
    if has_logins and not settings.is_set(config_keys.ZOOKEEPER_SET_ACL):
        raise ConfigError(
            "This broker has logins, but whoever reaches ZooKeeper could add users and ACLs there. "
            "Set zookeeper.set.acl=true, and zookeeper.digest.file to a private file that holds "
            "NAME:PASSWORD. To leave ZooKeeper open, set zookeeper.set.acl=false."
        )
