"""Real schema registry processes, and fixtures that run on kafkalite and on Apache Kafka."""

import subprocess
import uuid

import pytest

from kafkalite.registry import RegistryClient
from tests.support.commands import command_path
from tests.support.ports import free_port


class RegistryProcess:
    """It keeps its port through restarts."""

    def __init__(self, bootstrap, topic="_schemas", *settings, scheme="http"):
        self.url = f"{scheme}://127.0.0.1:{free_port()}"
        self._command = [command_path("kl-schema-registry"), "--bootstrap-server", bootstrap]
        for setting in f"listeners={self.url}", f"kafkastore.topic={topic}", *settings:
            self._command += ["--override", setting]

    def __enter__(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.PIPE, text=True)
        assert self.url in self._process.stdout.readline()
        return self

    def __exit__(self, *_):
        with self._process:
            self._process.kill()

    def kill_and_start(self):
        self.__exit__()
        self.__enter__()


@pytest.fixture(scope="session")
def registry_url(bootstrap):
    with RegistryProcess(bootstrap, f"_schemas-{uuid.uuid4().hex[:8]}") as server:
        yield server.url


@pytest.fixture
def registry(registry_url):
    with RegistryClient(registry_url) as client:
        yield client
