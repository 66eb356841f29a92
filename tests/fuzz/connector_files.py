"""A connector's file is read as text settings, or refused in words that show no password."""

from kafkalite.connect import ConnectError
from kafkalite.connect._remote.files import parse_connector
from kafkalite.connect._remote.secrets import masked
from kafkalite.system.properties import PropertiesError
from tests.fuzz.choices import Choices

_FILES = [
    b'{"name": "a", "initial_state": "PAUSED", "config": {"connector.class": "X", "n": 1, '
    b'"password": "hunter2", "url": "a://b:c@d?pwd=e"}}',
    b'{"connector.class": "X", "b": true, "c": null, "\\u00e9": "\\ud83d\\ude00"}',
    b"connector.class=X\npassword=hunter2\nurl=a://b:c@d\\\n  ?pwd=e",
]


def check(data):
    choices = Choices(data)
    try:
        config = parse_connector(bytes(choices.damage(choices.pick(_FILES))), "file").config
    except (ConnectError, PropertiesError) as error:
        refusal = str(error)
    else:
        refusal = ""
        assert masked(masked(config)).keys() == config.keys()
    assert "hunter2" not in refusal
