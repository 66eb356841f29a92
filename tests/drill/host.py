"""A machine made of namespaces, with a root shell and as much of systemd as the units need."""

import itertools
import os
import shlex
import shutil
import sys
from pathlib import Path

from kafkalite.system.processes import spawn
from kafkalite_zk.server.installation import find_jars, find_java
from tests.drill.manual import ROOT
from tests.support.chaos.servers import Supervised
from tests.support.history import Violation

DOMAIN = "example.com"


class Host:
    def __init__(self, name, disk, network, watch):
        self.name = name
        self.full_name = f"{name}.{DOMAIN}"
        self.disk = disk
        self.home = disk / "home"
        self.prelude = ""  # what its shell has been told before
        self._network = network
        self._watch = watch
        self._services = {}
        java, jars = Path(find_java()).resolve(), find_jars(tls=True)[0].parent
        self._environment = {
            "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
            "JAVA_HOME": str(java.parents[1]),
            "KL_ZOOKEEPER_HOME": str(jars),
            **{key: os.environ[key] for key in ("PYTHONPATH",) if key in os.environ},
        }
        needed = [ROOT, sys.prefix, sys.base_prefix, jars, java.parents[1]]
        script = ["sh", Path(__file__).with_name("machine.sh"), name, disk, sys.prefix, *needed]
        self._holder = spawn(["unshare", "--mount", "--uts", *script], log=disk / "machine.log")
        if not self._holder.wait_until(lambda: "installed" in self._holder.output(), 60):
            raise Violation(f"{name} cannot be made: {self._holder.output()}")

    def path(self, path):
        """Where this process finds one of the host's files."""
        return Path(f"/proc/{self._holder.process.pid}/root{path}")

    def spawn(self, command, log, environment=()):
        enter = [shutil.which("nsenter"), f"--target={self._holder.process.pid}", "-m", "-u"]
        with self._network.inside(self.name):
            return spawn(
                [*enter, f"--wd={self.home}", *command],
                log=self.disk / log,
                env=self._environment | dict(environment),
            )

    def attempt(self, script):
        """Return the exit status and the output."""
        command = ["bash", "-euc", f"{self.prelude}set -x\n{script}"]
        with self.spawn(command, "shell.log") as shell:
            self._watch.wait_out(
                lambda: f"{self.name} still runs:\n{script}" if shell.exit_code() is None else None
            )
            return shell.exit_code(), shell.output()

    def type(self, block):
        for _ in self.typing(block):
            pass

    def typing(self, block):
        """Yields between commands, so that several hosts can take turns."""
        lines = block.splitlines()
        for is_systemd, group in itertools.groupby(lines, lambda s: s.startswith("systemctl ")):
            if is_systemd:
                for line in group:
                    self._systemctl(*line.split()[1:])
            else:
                status, output = self.attempt("\n".join(group))
                if status:
                    raise Violation(f"a command failed on {self.name}:\n{output}")
            yield

    def service(self, unit):
        if unit not in self._services:
            self._services[unit] = Service(self, unit)
            self._watch.watched.append(self._services[unit])
        return self._services[unit]

    def destroy(self):
        for service in self._services.values():
            service.kill()
        if self._holder.exit_code() is None:
            self._holder.kill()

    def _systemctl(self, verb, *units):
        if verb in ("enable", "disable") and units[0] == "--now":
            verb, units = "start" if verb == "enable" else "stop", units[1:]
        if verb not in ("start", "stop", "restart"):
            raise Violation(f"the drill does not know systemctl {verb}")
        for service in map(self.service, units):
            if verb != "start":
                self._watch.stop(service)
            if verb != "stop":
                service.start()


class Service(Supervised):
    """Unlike systemd, it does not restart a server that fails: that fails the drill."""

    def __init__(self, host, unit):
        super().__init__(f"{unit} on {host.name}", host.disk / f"{unit}.log")
        lines = host.path(f"/etc/systemd/system/{unit}.service").read_text().splitlines()
        self.unit = dict(line.split("=", 1) for line in lines if "=" in line and line[0] != "#")
        self.data = host.disk / "lib" / self.unit["StateDirectory"]
        self._clean_exits.update(map(int, self.unit.get("SuccessExitStatus", "").split()))
        self._host = host

    def run_with(self, *arguments):
        unit, user = self.unit, self.unit["User"]
        directories = f"/var/lib/{unit['StateDirectory']} /run/{unit['RuntimeDirectory']}"
        script = (
            f"install -d -o {user} -m {unit['StateDirectoryMode']} {directories}\n"
            f"umask {unit['UMask']}; cd /\n"
            f"exec setpriv --reuid {user} --regid {user} --init-groups --no-new-privs "
            f"{unit['ExecStart']} {shlex.join(arguments)}"
        )
        environment = [each.split("=", 1) for each in unit["Environment"].split()]
        return self._host.spawn(["sh", "-ec", script], self.log.name, environment)

    def _spawn(self):
        return self.run_with()
