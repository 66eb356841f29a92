"""A broker's file is either accepted, or refused in one line.

What is read can be written back, and no comment changes it, whatever bytes that holds.
"""

import codecs
import tempfile
from pathlib import Path

from kafkalite.broker.config import ConfigError, read_config
from kafkalite.broker.metadata import config_keys
from kafkalite.system.properties import PropertiesError, format_properties, read_properties
from tests.fuzz.choices import Choices

_NAMES = [name.encode() for name in config_keys.BY_BROKER_NAME]
_NAMES += [b"listeners", b"advertised.listeners", b"zookeeper.connect", b"log.dirs"] * 20
_PIECES = [
    *(b"1", b"-1", b"true", b"PLAINTEXT://", b"h:1", b"[::1]", b":", b",", b"/", b"~", b" ", b"."),
    *(b"\\", b"\\\n", b"\\n", b"\\u0000", b"\\ud83d", b"\\u00b2", b"\xff", b"9" * 5000, b"nan"),
    *("é".encode(), b"\xe9", b"\xc3", b"\0", b"\xef\xbb\xbf", b"\xff\xfe", b"\xed\xa0\x80"),
]


def _contents(choices):
    lines = [b"zookeeper.connect=h:1"]
    for _ in range(choices.below(4)):
        pieces = [choices.pick([*_PIECES, choices.blob()]) for _ in range(1 + choices.below(3))]
        lines.append(choices.pick(_NAMES) + b"=" + b"".join(pieces))
    return b"\n".join(lines)


def _values(path):
    return {name: entry.value for name, entry in read_properties(path).items()}


def check(data):
    choices = Choices(data)
    with tempfile.NamedTemporaryFile() as file:
        path = Path(file.name)
        contents = data[1:] if choices.one_in(4) else _contents(choices)
        path.write_bytes(contents)
        refusal = ""
        try:
            values = _values(path)
            comment = b"#" + choices.blob().translate(None, b"\r\n") + b"\xe9\n"
            path.write_bytes(comment + contents.removeprefix(codecs.BOM_UTF8))
            assert _values(path) == values
            path.write_text(format_properties(values))
            assert _values(path) == values
            settings = read_config(file.name).settings
            for setting in config_keys.SETTINGS:
                settings[setting]
        except (ConfigError, PropertiesError) as error:
            refusal = str(error)
        assert "\n" not in refusal
