"""The hosts taken together, as the chaos workload needs them."""

import itertools
import shutil
import subprocess

from kafkalite.client import Security
from kafkalite.client.blocking import Admin
from kafkalite.local.interrupts import interrupts_deferred
from tests.drill.host import Host
from tests.drill.manual import ROOT, Manual
from tests.support.chaos.testbed import Watch, confluent_settings

MEMBERS = (1, 2, 3)  # the hosts that run ZooKeeper too
EXTRA = 4
NAMES = {number: f"kafka{number}" for number in (*MEMBERS, EXTRA)}
BROKER = "kafkalite-broker"
USER = "shop"


class Site(Watch):
    def __init__(self, directory, network):
        super().__init__()
        self.directory = directory
        self.network = network
        self.manual = Manual()
        self.secrets = directory / "cluster"
        self.hosts = {}
        self.password = None  # the ordinary user's
        self._disks = itertools.count(1)
        (directory / "deploy").symlink_to(ROOT / "deploy")

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        with interrupts_deferred():
            for host in self.hosts.values():
                host.destroy()

    @property
    def members(self):
        return [self.hosts[number] for number in MEMBERS]

    @property
    def brokers(self):
        return [host.service(BROKER) for host in self.members]

    def at_home(self, script):
        """Run it on the operator's own machine."""
        subprocess.run(["sh", "-ec", script], cwd=self.directory, check=True)

    def install(self, number):
        disk = self.directory / f"{NAMES[number]}-disk{next(self._disks)}"
        self.hosts[number] = host = Host(NAMES[number], disk, self.network, self)
        self.network.plug_in(host.name)
        shutil.copytree(self.secrets / f"host{number}", host.home / "host")
        self.manual.block("apt-get")  # The host has this checkout's programs instead.
        host.type(self.manual.block("useradd"))
        host.prelude = self.manual.block("admin=")
        return host

    def destroy(self, number):
        self.network.unplug(NAMES[number])
        self.hosts.pop(number).destroy()

    def start(self, hosts):
        block = self.manual.block("enable --now kafkalite-zookeeper")
        for _ in zip(*(host.typing(block) for host in hosts), strict=True):
            pass

    def converge(self):
        ready = "curl --silent --show-error --fail-with-body localhost:9404/health/ready"
        for host in self.hosts.values():
            host.type(f"until {ready}; do sleep 0.2; done")

    def client_settings(self):
        return confluent_settings(self._addresses()) | {
            "security.protocol": "SASL_SSL",
            "ssl.ca.location": str(self.secrets / "ca.pem"),
            "sasl.mechanism": "SCRAM-SHA-512",
            "sasl.username": USER,
            "sasl.password": self.password,
            "session.timeout.ms": 6000,  # the least that a broker allows by default
        }

    def own_admin(self):
        return self.log_in("admin", (self.secrets / "admin.password").read_text().strip())

    def log_in(self, username, password):
        truststore = self.secrets / "ca.pem"
        security = Security(username=username, password=password, truststore=truststore)
        return Admin(self._addresses(), security=security)

    def _addresses(self):
        return [f"{self.hosts[n].full_name}:9093" for n in MEMBERS if n in self.hosts]
