import os
from pathlib import Path

from kafkalite.local.readiness import ask_broker
from tests.support.commands import command_path, running
from tests.support.ports import free_port
from tests.support.raft.nodes import read, write
from tests.support.wait import wait_until

ENTRYPOINT = Path(__file__).parents[3] / "docker/entrypoint.py"


def test_a_container_formats_its_volume_once(tmp_path):
    broker, controller = (f"127.0.0.1:{free_port()}" for _ in range(2))
    variables = os.environ | {
        "PATH": f"{command_path('python').parent}:{os.defpath}",
        "CLUSTER_ID": "4L6g3nShT-eMCtK--X86sw",
        "KAFKA_NODE_ID": "1",
        "KAFKA_PROCESS_ROLES": "broker,controller",
        "KAFKA_LISTENERS": f"PLAINTEXT://{broker},CONTROLLER://{controller}",
        "KAFKA_CONTROLLER_LISTENER_NAMES": "CONTROLLER",
        "KAFKA_CONTROLLER_QUORUM_VOTERS": f"1@{controller}",
        "KAFKA_LOG_DIRS": str(tmp_path / "data"),
        "KAFKA_METRICS_LISTENER": "127.0.0.1:0",
    }
    for values in [b"1"], [b"1", b"2"]:
        with running("python", "-P", ENTRYPOINT, env=variables):
            wait_until(lambda: ask_broker(int(broker.partition(":")[2])), "it is ready", 60)
            write(broker, "events", values[-1:])
            assert read(broker, "events", len(values)) == values
    assert "cluster.id=4L6g3nShT-eMCtK--X86sw" in (tmp_path / "data/meta.properties").read_text()
