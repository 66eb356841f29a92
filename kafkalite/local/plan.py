"""What a local cluster consists of: decided by its first `up`, and kept for the later ones."""

import contextlib
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from random import Random
from typing import Self

from kafkalite.local.errors import ClusterError
from kafkalite.local.ports import HOST, claim_ports, is_free
from kafkalite.local.security_files import (
    SecurityFiles,
    check_secured_settings,
    check_shared_zookeeper,
)
from kafkalite.local.server import broker_files, embedded_files
from kafkalite.local.services import SERVICES, choose_services
from kafkalite.local.user import PROTOCOL
from kafkalite.net.security_settings import is_secret, is_security_setting
from kafkalite.protocol.ids import format_id, random_id
from kafkalite.system.private_files import make_private_directory, write_private
from kafkalite.system.processes import StartError
from kafkalite_zk.connect_string import parse_connect_string
from kafkalite_zk.server.installation import find_jars, find_java

EMBEDDED = "embedded"  # in place of a ZooKeeper's address
NO_ZOOKEEPER = "none"  # likewise, in KRaft mode

_VERSION = 2  # of cluster.json, which stands for the whole directory
_KAFKA_PORT = 9092
_ZOOKEEPER_PORT = 2181
_METRICS_PORT = 9404
_METRICS = "metrics.listener"
_CONTROLLER = "CONTROLLER"

# Each broker's own, with what to do in place of setting it.
_RESERVED = {
    "broker.id": "Brokers are numbered from 1.",
    "listeners": "Use --port.",
    "advertised.listeners": "Use --port.",
    "log.dir": "Use --dir.",
    "log.dirs": "Use --dir.",
    "zookeeper.connect": "Use --zookeeper.",
    "process.roles": "Use --kraft.",
    "controller.quorum.voters": "Use --kraft.",
}


@dataclass(frozen=True, slots=True)
class Plan:
    ports: list[int]  # of brokers 1, 2, 3...
    zookeeper: str
    zookeeper_port: int | None  # None if the server is not the cluster's own
    settings: dict[str, str]
    embedded: bool = False
    secure: bool = False
    removed: list[int] = field(default_factory=list)  # Their ids are not used again.
    metrics_ports: list[int] = field(default_factory=list)  # like `ports`, or none at all
    services: dict[str, int] = field(default_factory=dict)  # the port of each, by its name
    voter_ports: list[int] = field(default_factory=list)  # In KRaft mode, the first brokers vote.
    cluster_id: str | None = None  # in KRaft mode

    @classmethod
    def load(cls, path: Path) -> Self | None:
        try:
            fields = json.loads(path.read_text())
            if (version := fields.pop("version", _VERSION)) > _VERSION:
                raise ClusterError(
                    f"{path} has format version {version}, from a newer kafkalite. "
                    "Upgrade, or use another --dir."
                )
            return cls(**fields)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (ValueError, TypeError, AttributeError):
            raise ClusterError(f"{path} does not describe a cluster. Use another --dir.") from None

    def save(self, path: Path) -> None:
        write_private(path, json.dumps({"version": _VERSION, **asdict(self)}, indent=2) + "\n")

    @property
    def broker_ids(self) -> list[int]:
        return list(self.broker_ports)

    @property
    def broker_ports(self) -> dict[int, int]:
        return {id_: port for id_, port in enumerate(self.ports, 1) if id_ not in self.removed}

    @property
    def metrics_urls(self) -> dict[int, str]:
        ports = enumerate(self.metrics_ports, 1)
        return {id_: f"http://{HOST}:{p}/metrics" for id_, p in ports if id_ not in self.removed}

    @property
    def service_urls(self) -> dict[str, str]:
        return {name: f"http://{HOST}:{port}" for name, port in self.services.items()}

    @property
    def owns_zookeeper(self) -> bool:
        return self.zookeeper_port is not None

    @property
    def has_zookeeper(self) -> bool:
        return self.zookeeper not in (EMBEDDED, NO_ZOOKEEPER)

    def with_another_broker(self, claims: contextlib.ExitStack) -> Self:
        plan = replace(self, ports=[*self.ports, self._spare_port(self.ports[-1] + 1, claims)])
        if self.metrics_ports:
            port = plan._spare_port(self.metrics_ports[-1] + 1, claims)
            return replace(plan, metrics_ports=[*self.metrics_ports, port])
        return plan

    def with_metrics(self, old: Self | None, claims: contextlib.ExitStack) -> Self:
        """Metrics have no login, so a secured cluster serves them only if its settings say so."""
        if self.secure or _METRICS in self.settings:
            return self
        usual = range(_METRICS_PORT, 2**16) if self.ports[0] == _KAFKA_PORT else ()
        wanted = old.metrics_ports if old and old.metrics_ports else usual[: len(self.ports)]
        taken = {*self.ports, *self.voter_ports, self.zookeeper_port}
        if not (wanted and taken.isdisjoint(wanted) and all(map(is_free, wanted))):
            spare = claim_ports(len(self.ports) + len(taken), claims)
            wanted = [port for port in spare if port not in taken][: len(self.ports)]
        return replace(self, metrics_ports=list(wanted))

    def with_voters(self, old: Self | None, claims: contextlib.ExitStack) -> Self:
        """Two voters would survive no more failures than one."""
        plan = replace(self, cluster_id=old.cluster_id if old else format_id(random_id(Random())))
        usual = [port + 10_000 if self.ports[0] == _KAFKA_PORT else 0 for port in self.ports]
        for wanted in old.voter_ports if old else usual[: 3 if len(usual) >= 3 else 1]:
            plan = replace(plan, voter_ports=[*plan.voter_ports, plan._spare_port(wanted, claims)])
        return plan

    def with_services(
        self, names: Iterable[str] | None, old: Self | None, claims: contextlib.ExitStack
    ) -> Self:
        """None keeps those of `old`. Each has its last port, or its usual one, if that is free."""
        plan, last = self, old.services if old else {}
        for name in choose_services(last if names is None else names):
            usual = SERVICES[name].usual_port if self.ports[0] == _KAFKA_PORT else 0
            port = plan._spare_port(last.get(name, usual), claims)
            plan = replace(plan, services={**plan.services, name: port})
        return plan

    def _spare_port(self, wanted: int, claims: contextlib.ExitStack) -> int:
        taken = {*self.ports, *self.metrics_ports, *self.services.values(), self.zookeeper_port}
        taken.update(self.voter_ports)
        if 0 < wanted < 2**16 and wanted not in taken and is_free(wanted):
            return wanted
        return next(port for port in claim_ports(len(taken) + 1, claims) if port not in taken)

    def configure(self, directory: Path) -> None:
        """Write every broker's file, and those that they name."""
        if "," in str(directory):
            raise ClusterError(
                f"The brokers' log.dirs would split {directory} at its comma. "
                "Use another directory."
            )
        if self.secure:
            SecurityFiles(directory).create_missing(has_zookeeper=self.has_zookeeper)
            if self.embedded:
                make_private_directory(embedded_files(directory).directory)
        for broker_id in self.broker_ids:
            self.configure_broker(directory, broker_id)

    def configure_broker(self, directory: Path, broker_id: int) -> None:
        files = broker_files(directory, broker_id)
        protocol = PROTOCOL if self.secure else "PLAINTEXT"
        settings = {
            "broker.id": str(broker_id),
            "listeners": f"{protocol}://{HOST}:{self.ports[broker_id - 1]}",
            "log.dirs": str(files.data),
            "zookeeper.connect": self.zookeeper,
            # Nobody watching would wait five minutes to see leadership return.
            "leader.imbalance.check.interval.seconds": "5",
            **self.settings,
        }
        if self.voter_ports:
            del settings["zookeeper.connect"]
            settings |= self._quorum_settings(broker_id, protocol, settings["listeners"])
        if self.metrics_ports:
            settings[_METRICS] = f"{HOST}:{self.metrics_ports[broker_id - 1]}"
        if self.secure:
            security = SecurityFiles(directory)
            settings |= security.broker_settings(self.settings, has_zookeeper=self.has_zookeeper)
            if self.voter_ports:
                settings |= security.quorum_settings(_CONTROLLER)
            make_private_directory(files.directory)  # or its segments would be a way past the ACLs
        files.configure(settings)

    def _quorum_settings(self, broker_id: int, protocol: str, listener: str) -> dict[str, str]:
        voters = {node: f"{HOST}:{port}" for node, port in enumerate(self.voter_ports, 1)}
        own = [f"{_CONTROLLER}://{voters[broker_id]}"] if broker_id in voters else []
        return {
            "process.roles": "broker,controller" if own else "broker",
            "listeners": ",".join([listener, *own]),
            "controller.listener.names": _CONTROLLER,
            "listener.security.protocol.map": f"{protocol}:{protocol},{_CONTROLLER}:{protocol}",
            "controller.quorum.voters": ",".join(f"{node}@{at}" for node, at in voters.items()),
        }

    def zookeeper_settings(self, data: Path) -> dict[str, str]:
        return {
            "dataDir": str(data),
            "clientPort": str(self.zookeeper_port),
            "tickTime": "500",
            "maxSessionTimeout": "60000",
            "maxClientCnxns": "0",
        }


def plan_file(cluster_directory: Path) -> Path:
    return cluster_directory / "cluster.json"


def read_plan(cluster_directory: Path) -> Plan:
    if plan := Plan.load(plan_file(cluster_directory)):
        return plan
    raise ClusterError(
        f"There is no cluster in {cluster_directory}. Check --dir, or make one with kl-cluster up."
    )


def make_plan(
    old: Plan | None,
    brokers: int | None,
    port: int | None,
    zookeeper: str | None,
    embedded: bool | None,
    secure: bool,
    settings: Mapping[str, str],
    claims: contextlib.ExitStack,
    notify: Callable[[str], None],
    kraft: bool = False,
) -> Plan:
    """An argument that is None keeps its value from `old`.

    Ports and settings may change. The number of brokers, the store and security may not.
    """
    _check_settings(settings, notify)
    if zookeeper is not None:
        parse_connect_string(zookeeper)
        if embedded:
            raise ClusterError("An embedded cluster uses no ZooKeeper. Leave out one of the flags.")
    if kraft and (embedded or zookeeper is not None):
        raise ClusterError("KRaft mode uses neither ZooKeeper nor the embedded store. Choose one.")
    if old:
        _check_agreement(old, brokers, zookeeper, embedded, secure, kraft)
        secure, kraft = old.secure, bool(old.voter_ports)
    count = len(old.ports) if old else 3 if brokers is None else brokers
    if count < 1:
        raise ClusterError(f"A cluster cannot have {count} brokers. Give 1 or more.")

    claimed = claim_ports(count + 1, claims)
    if old and (port is None or (port == 0 and all(map(is_free, old.broker_ports.values())))):
        ports = old.ports
    elif port == 0:
        ports = claimed[1:]
    else:
        ports = [(port or _KAFKA_PORT) + index for index in range(count)]
    removed = old.removed if old else []
    _check_ports([each for id_, each in enumerate(ports, 1) if id_ not in removed])

    if old:
        embedded = old.embedded
    elif embedded is None:
        embedded = zookeeper is None and not kraft and not _can_run_zookeeper(notify)
    if embedded:
        zookeeper = EMBEDDED
    elif kraft:
        zookeeper = NO_ZOOKEEPER
    elif old and not old.owns_zookeeper:
        zookeeper = old.zookeeper
    own_port = None
    if zookeeper is None:
        # Only the brokers need to find it, so a port that is taken is no reason to fail.
        usual = _ZOOKEEPER_PORT if ports[0] == _KAFKA_PORT else None
        choices = [old.zookeeper_port if old else usual, *claimed]
        own_port = next(each for each in choices if each and each not in ports and is_free(each))
        zookeeper = f"{HOST}:{own_port}"

    settings = {**(old.settings if old else {}), **settings}
    plan = Plan(ports, zookeeper, own_port, settings, embedded, secure, removed)
    if kraft:
        plan = plan.with_voters(old, claims)
    if secure:
        check_secured_settings(settings, owns_zookeeper=plan.owns_zookeeper)
        if plan.has_zookeeper and not plan.owns_zookeeper:
            check_shared_zookeeper(zookeeper, settings)
    if old:
        _report_changes(old, plan, notify)
    return plan


def _can_run_zookeeper(notify: Callable[[str], None]) -> bool:
    try:
        find_java()
        find_jars()
    except StartError as error:
        notify(f"Running embedded, with no ZooKeeper. {error}")
        return False
    return True


def _check_settings(settings: Mapping[str, str], notify: Callable[[str], None]) -> None:
    if not settings:
        return
    from kafkalite.broker.metadata.config_keys import BY_BROKER_NAME  # slow to import
    from kafkalite.broker.metadata.validation import suggestion, value_problem

    for name, value in settings.items():
        if name in _RESERVED:
            raise ClusterError(f"The cluster sets {name} itself. {_RESERVED[name]}")
        if is_security_setting(name) or is_secret(name):
            continue  # The brokers check these, in words that repeat no value.
        if name not in BY_BROKER_NAME:
            notify(f"The brokers have no setting {name}.{suggestion(name)}")
        elif problem := value_problem(BY_BROKER_NAME[name], name, value):
            raise ClusterError(problem)
        elif not BY_BROKER_NAME[name].doc:
            notify(f"{name} is a setting of Kafka's that has no effect here.")


def _check_agreement(
    old: Plan,
    brokers: int | None,
    zookeeper: str | None,
    embedded: bool | None,
    secure: bool,
    kraft: bool,
) -> None:
    if brokers not in (None, len(old.broker_ids)):
        flag, fact = "--brokers", f"--brokers {len(old.broker_ids)}"
    elif secure and not old.secure:
        flag, fact = "--secure", "no security"
    elif kraft and not old.voter_ports:
        flag, fact = "--kraft", "the embedded store" if old.embedded else "ZooKeeper"
    elif old.voter_ports and (embedded or zookeeper is not None):
        flag, fact = "--embedded" if embedded else "--zookeeper", "--kraft"
    elif embedded and not old.embedded:
        flag, fact = "--embedded", "a real ZooKeeper"
    elif old.embedded and (zookeeper is not None or embedded is False):
        flag, fact = "--zookeeper", "the embedded store"
    elif zookeeper is not None and old.owns_zookeeper:
        flag, fact = "--zookeeper", "a ZooKeeper of its own"
    elif zookeeper not in (None, old.zookeeper):
        flag, fact = "--zookeeper", f"--zookeeper {old.zookeeper}"
    else:
        return
    raise ClusterError(
        f"This directory holds a cluster made with {fact}. "
        f"Leave out {flag} to bring it back, or use another --dir for a new one."
    )


def _check_ports(ports: list[int]) -> None:
    for port in ports:
        if not 0 < port < 2**16:
            raise ClusterError(f"There is no port {port}. Choose a lower --port.")
        if not is_free(port):
            problem = "already in use" if port >= 1024 else "in use, or reserved for root"
            raise ClusterError(
                f"Port {port} is {problem}. Choose another --port, or --port 0 for free ones."
            )


def _report_changes(old: Plan, new: Plan, notify: Callable[[str], None]) -> None:
    if new.ports != old.ports:
        notify(f"The brokers' ports now start at {new.ports[0]}, not {old.ports[0]}.")
    for name, value in new.settings.items():
        if value == old.settings.get(name):
            continue
        if is_secret(name):
            notify(f"{name} has changed.")
        else:
            notify(f"{name} is now {value}, not {old.settings.get(name, 'the default')}.")
