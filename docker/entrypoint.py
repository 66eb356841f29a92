"""Starts a broker from the variables of Bitnami's, Confluent's and Apache's images.

Given a command, it runs that. The settings go into a private file: on a command line, anyone could
read their passwords.
"""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from kafkalite.system.processes.records import state_directory
from kafkalite.system.properties import PropertiesError, format_properties, read_properties

MOUNTED_FILES = "/mnt/shared/config/server.properties", "/bitnami/kafka/config/server.properties"
BITNAMI_DATA, CONFLUENT_DATA = "/bitnami/kafka/data", "/var/lib/kafka/data"

# For a JVM or another image's scripts, or put there by Kubernetes for a service named kafka.
_NO_SETTING = re.compile(
    r"KAFKA_(?!CFG_)(HOME|VERSION|DEBUG|ENABLE_KRAFT|KRAFT_CLUSTER_ID|(\w+_)?OPTS|(JMX|LOG4J|TOOLS)_\w+"
    r"|(\w+_)?(PORT(_\d+_(TCP|UDP)\w*)?|SERVICE_(HOST|PORT\w*)))"
)
# From these, the other images build JAAS files and Java keystores.
_SECURITY_RECIPE = re.compile(
    r"KAFKA_((CLIENT|INTER_BROKER|BROKER|CONTROLLER|ZOOKEEPER)_(USER|PASSWORD)S?|CERTIFICATE_PASSWORD"
    r"|(CFG_|ZOOKEEPER_)?TLS_\w+|ZOOKEEPER_PROTOCOL|SSL_\w+_(FILENAME|CREDENTIALS))(_FILE)?"
)
_JAVA_LOGIN = re.compile(r"java\.security\.(auth|krb5)\.")
_SEPARATORS = {"_": ".", "__": "_", "___": "-"}
_MIXED_CASE = {"zookeeper.client.cnxn.socket": "zookeeper.clientCnxnSocket"}
_YES = ("yes", "true", "1")
# What Apache's image is when it is given no settings, and its cluster's id unless it is given one.
_LONE_NODE = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "listeners": "PLAINTEXT://:9092,CONTROLLER://localhost:9093",
    "advertised.listeners": "PLAINTEXT://localhost:9092",
    "controller.listener.names": "CONTROLLER",
    "controller.quorum.voters": "1@localhost:9093",
}
_CLUSTER_ID = "5L6g3nShT-eMCtK--X86sw"


class Refusal(Exception):
    pass


def settings_from(environment: Mapping[str, str], mounted: Mapping[str, str]) -> dict[str, str]:
    """KAFKA_CFG_* comes before KAFKA_*, that before a mounted file, and that before defaults."""
    settings = dict(mounted)
    for variable in sorted(environment, key=lambda name: name.startswith("KAFKA_CFG_")):
        if variable.startswith("KAFKA_"):
            _check(variable, environment[variable])
            if name := _setting_name(variable):
                settings[name] = environment[variable].strip()
    settings = settings or dict(_LONE_NODE)
    roles = settings.get("process.roles", "")
    if not (roles or settings.get("zookeeper.connect")):
        raise Refusal(
            "Set KAFKA_CFG_ZOOKEEPER_CONNECT, for example to zookeeper:2181, or for KRaft mode, "
            "KAFKA_PROCESS_ROLES."
        )
    if environment.get("KAFKA_ENABLE_KRAFT", "").lower() in _YES and not roles:
        raise Refusal("KAFKA_ENABLE_KRAFT needs KAFKA_CFG_PROCESS_ROLES. Set that, or remove it.")
    defaults = {
        # Only Confluent's image listens on what it advertises. Bitnami's may be behind any port.
        "listeners": _on_every_interface(environment.get("KAFKA_ADVERTISED_LISTENERS", "")),
        "log.dirs": settings.get("log.dir") or _data_directory(),
        "metrics.listener": "127.0.0.1:9404",  # for the health check
        "zookeeper.connection.timeout.ms": "60000",  # its container may be starting too
    }
    if roles:
        del defaults["zookeeper.connection.timeout.ms"]
        if "broker" not in roles:
            del defaults["metrics.listener"]
    settings |= {name: value for name, value in defaults.items() if not settings.get(name)}
    _check_plaintext(settings, environment.get("ALLOW_PLAINTEXT_LISTENER", ""))
    return settings


def _setting_name(variable: str) -> str | None:
    if _NO_SETTING.fullmatch(variable) or _SECURITY_RECIPE.fullmatch(variable):
        return None
    words = variable.removeprefix("KAFKA_").removeprefix("CFG_").lower()
    name = re.sub("_{1,3}", lambda match: _SEPARATORS[match[0]], words)
    return _MIXED_CASE.get(name, name)


def _check(variable: str, value: str) -> None:
    if _NO_SETTING.fullmatch(variable):
        asks_for_security = _JAVA_LOGIN.search(value)
    else:
        asks_for_security = _SECURITY_RECIPE.fullmatch(variable) and value not in ("", "PLAINTEXT")
    if asks_for_security:
        raise Refusal(
            f"{variable} asks for security that would not be set up. Remove it, and give the "
            "broker's own settings, such as KAFKA_CFG_SSL_KEYSTORE_LOCATION."
        )


def _on_every_interface(advertised: str) -> str:
    return re.sub(r"://[^,]*:", "://:", advertised) or "PLAINTEXT://:9092"


def _data_directory() -> str:
    """Wherever a volume has been mounted."""
    is_mounted = any(map(os.path.ismount, (CONFLUENT_DATA, os.path.dirname(CONFLUENT_DATA))))
    return CONFLUENT_DATA if is_mounted else BITNAMI_DATA


def _check_plaintext(settings: Mapping[str, str], allowed: str) -> None:
    pairs = re.findall(
        r"([^\s,:]+)\s*:\s*([^\s,]+)", settings.get("listener.security.protocol.map", "").upper()
    )
    names = re.findall(r"([^\s,:]+)://", settings["listeners"].upper())
    plain = [name for name in names if dict(pairs).get(name, name) == "PLAINTEXT"]
    if not plain or allowed.lower() in _YES:
        return
    problem = f"The listener {plain[0]} lets anyone in, unencrypted."
    if allowed:
        raise Refusal(f"{problem} Secure it, or set ALLOW_PLAINTEXT_LISTENER=yes.")
    print(f"Warning: {problem} ALLOW_PLAINTEXT_LISTENER=yes accepts that.", file=sys.stderr)


def _write_settings() -> Path:
    files = [read_properties(path) for path in MOUNTED_FILES if os.path.exists(path)]
    mounted = {name: entry.value for file in files for name, entry in file.items()}
    settings = settings_from(os.environ, mounted)
    path = state_directory() / "server.properties"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o600)
    path.write_text(format_properties(settings))
    if settings.get("process.roles"):
        _format(path, settings)
    return path


def _format(path: Path, settings: Mapping[str, str]) -> None:
    """A controller that no controller.quorum.voters names waits to be added."""
    given = os.environ.get("CLUSTER_ID") or os.environ.get("KAFKA_KRAFT_CLUSTER_ID")
    flags = ["--config", str(path), f"--cluster-id={given or _CLUSTER_ID}", "--ignore-formatted"]
    if not settings.get("controller.quorum.voters"):
        flags.append("--no-initial-controllers")
    if status := subprocess.run(["kl-storage", "format", *flags]).returncode:
        sys.exit(status)


def main(command: list[str]) -> None:
    # Python ignores this signal, and a shell would inherit that and complain of every closed pipe.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        command = command or ["kl-server-start", str(_write_settings())]
        os.execvp(command[0], command)  # so that `docker stop` signals the broker itself
    except (Refusal, PropertiesError) as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {command[0] if command else error.filename}: {error.strerror}")


if __name__ == "__main__":
    main(sys.argv[1:])
