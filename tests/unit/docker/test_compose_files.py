from pathlib import Path

import pytest
import yaml

FILES = sorted((Path(__file__).parents[3] / "docker").glob("compose*.yaml"))


@pytest.mark.parametrize("file", FILES, ids=lambda path: path.name)
def test_data_is_in_named_volumes_logs_are_rotated_and_ports_are_on_loopback(file):
    project = yaml.safe_load(file.read_text())
    for name, service in project["services"].items():
        mounts = dict(each.split(":") for each in service["volumes"])
        data = {"/data", "/datalog"} if name == "zookeeper" else {"/bitnami/kafka"}
        assert set(mounts.values()) == data
        assert mounts.keys() <= project["volumes"].keys()
        assert service["logging"]["options"]["max-size"]
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
