"""A secret that a provider reads from a file arrives unchanged, or not at all."""

import pytest

from kafkalite.system.properties import PropertiesError
from kafkalite_cli.shared.config_providers import resolve_variables
from kafkalite_cli.shared.entries import Entry


def resolve(directory, data):
    (directory / "secret").write_bytes(data)
    settings = {
        "config.providers": "dir",
        "config.providers.dir.class": (
            "org.apache.kafka.common.config.provider.DirectoryConfigProvider"
        ),
        "password": f"${{dir:{directory}:secret}}",
    }
    entries = {key: Entry(key, value, "a test") for key, value in settings.items()}
    return resolve_variables(entries)["password"].value


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_secret_is_read_as_it_was_typed(tmp_path, encoding):
    assert resolve(tmp_path, "sé\r\nsame".encode(encoding)) == "sé\r\nsame"


def test_a_secret_in_another_encoding_is_refused(tmp_path):
    with pytest.raises(PropertiesError, match="secret is not text in UTF-8") as caught:
        resolve(tmp_path, b"hunter2\xe9")
    assert "hunter2" not in str(caught.value)
