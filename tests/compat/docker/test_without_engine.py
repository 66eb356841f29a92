"""As much of docker/ as can be run with no Docker engine."""

import os
import shutil
import subprocess

import pytest
import yaml

from tests.support.builds import cached, run_build
from tests.support.docker_image.image import DOCKER, build
from tests.support.docker_image.stand_in import Project
from tests.support.wait import wait_until
from tests.support.wire import Wire
from tests.support.zookeeper_tls import Authority

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return build(tmp_path_factory.mktemp("image"))


@pytest.fixture
def project(request, tmp_path, image, zookeeper):
    project = Project.create(tmp_path, DOCKER / request.param, image, zookeeper)
    yield project
    project.down()


@pytest.fixture(scope="module")
def compose():
    def install(directory):
        options = ["--yes", "--prefix", directory / "env", "--channel", "conda-forge"]
        run_build(["micromamba", "create", *options, "docker-compose=5.5.1"], directory)

    for command in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]):
            answer = subprocess.run([*command, "version", "--short"], capture_output=True)
            if answer.returncode == 0 and not answer.stdout.startswith(b"1."):
                return command
    if not shutil.which("micromamba"):
        pytest.skip("there is no Docker Compose 2 or later, and no micromamba to install it with")
    return [cached("compose-5.5.1", [], install) / "env/bin/docker-compose"]


@pytest.mark.parametrize("file", ["compose.yaml", "compose-cluster.yaml", "compose-kraft.yaml"])
def test_compose_accepts_the_file(compose, file):
    result = subprocess.run([*compose, "--file", DOCKER / file, "config"], capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
    services = yaml.safe_load(result.stdout)["services"]
    for service in (services[name] for name in services if name != "zookeeper"):
        assert os.path.isfile("{context}/{dockerfile}".format(**service["build"]))


def test_the_installation_is_compiled_and_has_every_name(image):
    where = image.run("python", "-c", "import kafkalite.protocol.records as m; print(m.__file__)")
    assert where.stdout.startswith(f"{image.root}/opt/kafkalite/")
    assert where.stdout.strip().endswith(".so")
    for name in (
        "kafka-topics.sh",
        "kafka-topics",
        "kl-topics",
        f"{image.root}/opt/bitnami/kafka/bin/kafka-topics.sh",
        f"{image.root}/opt/kafka/bin/kafka-topics.sh",
    ):
        assert image.run(*image.entrypoint, name, "--version").stdout.startswith("kafkalite ")


def test_any_user_can_read_the_installation(image):
    assert [path for path in image.root.glob("opt/**/*") if not path.stat().st_mode & 0o004] == []


def test_the_images_data_directory_is_in_a_volume(image):
    [volume] = image.volumes
    assert image.root / "bitnami/kafka/data" in volume.rglob("*")


def test_a_start_without_a_store_says_what_to_set(image):
    result = image.run(*image.entrypoint, KAFKA_BROKER_ID="1")
    assert result.returncode == 1
    assert result.stderr.startswith("Error: Set KAFKA_CFG_ZOOKEEPER_CONNECT")
    assert image.run(*image.healthcheck).returncode == 1


@pytest.mark.parametrize("project", ["compose.yaml"], indirect=True)
def test_one_broker(project, tmp_path):
    project.up()
    with Wire(project.published[0]) as wire:
        assert wire.create("t").error_code == 0
    assert "no effect" not in (tmp_path / "kafka.log").read_text()
    assert (tmp_path / "kafka/server.properties").stat().st_mode & 0o077 == 0

    project.process("kafka").stop()
    assert "shut down completed" in (tmp_path / "kafka.log").read_text()
    wait_until(lambda: not project.is_healthy("kafka"), "the health check to fail")


def test_a_secured_broker_is_seen_to_be_healthy(tmp_path, image, zookeeper):
    authority = Authority(tmp_path)
    secured = {
        "ALLOW_PLAINTEXT_LISTENER": "no",
        "KAFKA_CFG_LISTENER_SECURITY_PROTOCOL_MAP": "INTERNAL:SSL,HOST:SSL",
        "KAFKA_CFG_SSL_KEYSTORE_LOCATION": str(authority.keystore("127.0.0.1")),
        "KAFKA_CFG_SSL_TRUSTSTORE_LOCATION": str(authority.truststore),
        "KAFKA_CFG_SSL_CLIENT_AUTH": "required",
    }
    project = Project.create(tmp_path, DOCKER / "compose.yaml", image, zookeeper, secured)
    try:
        project.up()
        assert project.is_healthy("kafka")
    finally:
        project.down()


@pytest.mark.parametrize("project", ["compose-cluster.yaml"], indirect=True)
def test_the_failover_script(project):
    result = subprocess.run(
        [DOCKER / "failover.sh"],
        env=os.environ | {"PATH": project.write_command()},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "All 2000 records came back" in result.stdout
