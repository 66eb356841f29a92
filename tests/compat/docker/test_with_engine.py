"""Builds and runs the real image."""

import pytest
from testcontainers.compose import DockerCompose

from tests.support.commands import run
from tests.support.docker_image.image import DOCKER
from tests.support.zookeeper_container import docker_answers


@pytest.mark.timeout(1800)
def test_the_image_serves_the_host_and_its_own_container(monkeypatch):
    if not docker_answers():
        pytest.skip("no Docker engine answers")
    # Under a name of its own, since its volumes are removed afterwards.
    monkeypatch.setenv("COMPOSE_PROJECT_NAME", "kafkalite-test")
    with DockerCompose(DOCKER, "compose.yaml", build=True, wait=True) as project:

        def inside(*command):
            return project.exec_in_container(list(command), "kafka")[0].strip()

        assert inside("bash", "-c", "id -u") == "1001"
        from_host = ["--bootstrap-server", "127.0.0.1:9092", "--topic", "t"]
        run("kl-console-producer", *from_host, input="hello\n")
        read = inside(
            "/opt/bitnami/kafka/bin/kafka-console-consumer.sh",
            *("--bootstrap-server", "kafka:29092", "--topic", "t"),
            *("--from-beginning", "--max-messages", "1"),
        )
        assert read == "hello"
