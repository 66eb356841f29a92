"""Finding and fetching, against stand-ins for java and mvn."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from kafkalite.system.processes import StartError
from kafkalite_zk.server import fetch, installation, launch


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    """No Java, Maven or ZooKeeper, and a pinned ZooKeeper of one tiny jar."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("KL_CACHE_DIR", str(tmp_path / "cache"))
    for name in ("JAVA_HOME", "ZOOKEEPER_HOME", "KL_ZOOKEEPER_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(installation, "_HOMEBREW", [])
    monkeypatch.setattr(installation, "_INSTALLED", [tmp_path / "installed"])
    jar = fetch.Jar("org.example", "zk", "1", hashlib.sha256(b"genuine\n").hexdigest())
    monkeypatch.setattr(fetch, "JARS", [jar])


@pytest.fixture
def program(tmp_path):
    def write(name, script):
        path = tmp_path / "bin" / name
        path.write_text(f"#!/bin/sh\nPATH={os.defpath}\n{script}\n")
        path.chmod(0o755)
        return path

    return write


def touch(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    return path


def test_no_java():
    with pytest.raises(StartError, match=r"no java on PATH.*default-jre-headless"):
        installation.find_java()


def test_the_stub_java_of_macos(program):
    program("java", "echo 'Unable to locate a Java Runtime.' >&2; exit 1")
    with pytest.raises(StartError, match=r"no Java runtime behind it.*brew install openjdk"):
        installation.find_java()


def test_java_home_is_not_passed_over(program, monkeypatch, tmp_path):
    program("java", "exit 0")
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "gone"))
    with pytest.raises(StartError, match=r"JAVA_HOME is .*gone"):
        installation.find_java()


def test_java_options_with_an_open_quote(monkeypatch):
    monkeypatch.setenv("KL_ZOOKEEPER_JAVA_OPTS", "-Da='b")
    with pytest.raises(StartError, match="KL_ZOOKEEPER_JAVA_OPTS cannot be read: No closing"):
        launch._java_options()


def test_named_comes_before_zookeeper_home_and_that_before_installed(tmp_path, monkeypatch):
    debian = touch(tmp_path / "installed/zookeeper.jar")
    assert debian in installation.find_jars()

    apache = touch(tmp_path / "apache/lib/zookeeper-3.9.4.jar")
    monkeypatch.setenv("ZOOKEEPER_HOME", str(tmp_path / "apache"))
    assert installation.find_jars() == [apache]

    homebrew = touch(tmp_path / "brew/libexec/zookeeper-3.9.4.jar")
    monkeypatch.setenv("KL_ZOOKEEPER_HOME", str(tmp_path / "brew"))
    assert installation.find_jars() == [homebrew]

    homebrew.unlink()
    with pytest.raises(StartError, match="holds no ZooKeeper jar"):
        installation.find_jars()


def test_no_zookeeper_and_no_maven():
    with pytest.raises(StartError, match=r"no mvn.*libzookeeper-java"):
        installation.find_jars()


def test_simultaneous_starts_fetch_once(program, tmp_path):
    program("mvn", f"echo run >>'{tmp_path}/runs'; sleep 0.2; echo genuine >zk-1.jar")
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: installation.find_jars()[0].read_text(), range(4)))
    assert results == ["genuine\n"] * 4
    assert (tmp_path / "runs").read_text() == "run\n"


def test_a_damaged_cache_is_fetched_again(program):
    program("mvn", "echo genuine >zk-1.jar")
    [jar] = installation.find_jars()
    jar.write_text("gen")
    assert installation.find_jars()[0].read_text() == "genuine\n"


@pytest.mark.parametrize(
    ("script", "message"),
    [("echo altered >zk-1.jar", "wrong SHA-256"), ("exit 1", r"could not fetch.*fetch\.log")],
)
def test_a_failed_fetch_caches_nothing(program, tmp_path, script, message):
    program("mvn", script)
    with pytest.raises(StartError, match=message):
        installation.find_jars()
    assert not list(tmp_path.rglob("*.jar"))
