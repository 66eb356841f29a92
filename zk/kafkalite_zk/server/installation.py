"""Finds Java, and ZooKeeper's jars."""

import os
import shutil
import subprocess
from pathlib import Path

from kafkalite.system.processes import StartError
from kafkalite_zk.server.fetch import TLS_JARS, fetch_jars

_HOMEBREW = [Path("/opt/homebrew/opt"), Path("/usr/local/opt")]
_INSTALLED = [Path("/usr/share/java"), *(prefix / "zookeeper" for prefix in _HOMEBREW)]
_INSTALL_JAVA = (
    "Install Java: `sudo apt-get install default-jre-headless` or `brew install openjdk`."
)


def find_java() -> str:
    if home := os.environ.get("JAVA_HOME"):
        java = Path(home, "bin", "java")
        if not _works(java):
            raise StartError(f"JAVA_HOME is {home}, but {java} does not run. Correct or unset it.")
        return str(java)
    on_path = shutil.which("java")
    # Homebrew keeps its Java off PATH.
    for candidate in (on_path, *(prefix / "openjdk/bin/java" for prefix in _HOMEBREW)):
        if candidate and _works(candidate):
            return str(candidate)
    cause = f"{on_path} has no Java runtime behind it" if on_path else "there is no java on PATH"
    raise StartError(f"ZooKeeper needs Java, and {cause}. {_INSTALL_JAVA}")


def find_jars(tls: bool = False) -> list[Path]:
    """The ZooKeeper that the user named, else an installed one, else the pinned one."""
    if named := os.environ.get("KL_ZOOKEEPER_HOME"):
        if jars := _jars_in(Path(named)):
            return jars
        raise StartError(
            f"KL_ZOOKEEPER_HOME is {named}, which holds no ZooKeeper jar. Correct or unset it."
        )
    home = os.environ.get("ZOOKEEPER_HOME")
    for directory in [Path(home), *_INSTALLED] if home else _INSTALLED:
        if jars := _jars_in(directory):
            return jars
    return fetch_jars(tls)


def _works(java: str | Path) -> bool:
    """Being there is not enough: macOS has a /usr/bin/java that only says to install Java."""
    try:
        return subprocess.run([java, "-version"], capture_output=True).returncode == 0
    except OSError:
        return False


def _jars_in(home: Path) -> list[Path]:
    home = home.absolute()
    if (home / "zookeeper.jar").exists():
        # Debian shares one directory among all Java packages. This jar's manifest names the rest,
        # but only part of Netty.
        netty = filter(Path.exists, (home / f"{jar.artifact}.jar" for jar in TLS_JARS))
        return [home / "slf4j-simple.jar", home / "zookeeper.jar", *netty]
    for directory in (home / "lib", home / "libexec", home):  # Apache's, Homebrew's, plain.
        if any(directory.glob("zookeeper-[0-9]*.jar")):
            return sorted(directory.glob("*.jar"))
    return []
