import socket
import subprocess
import sys
from http.client import HTTPConnection

import pytest

from kafkalite.broker.config import ConfigError, make_config
from tests.support.ports import free_port


def test_a_real_broker_answers_on_one_connection(make_cluster):
    port = free_port()
    make_cluster(1, {"metrics.listener": f"127.0.0.1:{port}"})
    connection, bodies = HTTPConnection("127.0.0.1", port, timeout=30), []
    for path in ("/health/live", "/health/ready", "/metrics"):
        connection.request("GET", path)
        bodies.append(connection.getresponse().read().decode())
    connection.close()
    assert bodies[:2] == ["live\n", "ready\n"]
    assert "\nkafkalite_controller 1.0\n" in bodies[2]
    assert ("\nprocess_resident_memory_bytes " in bodies[2]) == (sys.platform == "linux")


def test_a_request_with_a_body_is_refused(make_cluster):
    port = free_port()
    make_cluster(1, {"metrics.listener": f"127.0.0.1:{port}"})
    with socket.create_connection(("127.0.0.1", port), timeout=30) as client:
        client.sendall(b"POST /metrics HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\npart")
        assert client.makefile("rb").read().startswith(b"HTTP/1.1 405")


def test_the_listener_imports_no_web_framework():
    program = "import sys, kafkalite.broker.metrics.endpoints; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"h11", "starlette", "hypercorn"} & set(modules) == {"h11"}


def test_an_address_without_a_host_part_is_refused():
    with pytest.raises(ConfigError, match=r"metrics\.listener must look like localhost:9404"):
        make_config({"zookeeper.connect": "localhost:2181", "metrics.listener": "9404"})


def test_a_broker_without_the_setting_imports_none_of_it():
    program = "import sys, kafkalite.broker.__main__; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "kafkalite.broker.server.dispatch" in modules
    assert not {"h11", "prometheus_client", "kafkalite.broker.metrics"} & set(modules)
