from contextlib import closing

import pytest

from kafkalite.connect import ConnectError
from kafkalite.connect._task.offset_file import OffsetFile, decode, encode

# Java's ObjectOutputStream wrote this, for a HashMap with one offset and one null.
JAVAS = bytes.fromhex(
    "aced0005737200116a6176612e7574696c2e486173684d61700507dac1c31660d103000246000a6c6f6164466163"
    "746f724900097468726573686f6c6478703f4000000000000c77080000001000000002757200025b42acf317f806"
    "0854e00200007870000000085b2262222c7b7d5d707571007e0002000000165b2261222c7b2266696c656e616d65"
    "223a2278227d5d7571007e00020000000e7b22706f736974696f6e223a377d78"
)
ENTRIES = {b'["a",{"filename":"x"}]': b'{"position":7}'}


def test_javas_file_is_read_and_carried_on(tmp_path):
    (path := tmp_path / "offsets").write_bytes(JAVAS)
    with closing(OffsetFile(path)) as file:
        file.open()
        assert file.entries == ENTRIES
        file.write({b"new": b"1", b"gone": b"2"})
        file.write({b"gone": None})
    assert decode(path.read_bytes()) == ENTRIES | {b"new": b"1"}


@pytest.mark.parametrize("data", [b"{}", JAVAS[:-1], JAVAS[:90], JAVAS + b"x"])
def test_any_other_file_is_refused_untouched(tmp_path, data):
    (path := tmp_path / "offsets").write_bytes(data)
    with pytest.raises(ConnectError, match="left as it is"):
        OffsetFile(path).open()
    assert path.read_bytes() == data


def test_no_cut_passes_and_no_changed_byte_raises_anything_else():
    data = encode(ENTRIES | {b"k": b"v"})
    for at in range(len(data)):
        with pytest.raises(ValueError, match=r"^It "):
            decode(data[:at])
        for byte in b"\x00\x70\x75\xff":
            try:
                changed = decode(data[:at] + bytes([byte]) + data[at + 1 :])
            except ValueError:
                continue
            assert len(changed) == 2


def test_two_workers_cannot_share_it(tmp_path):
    with closing(OffsetFile(tmp_path / "offsets")) as file:
        file.open()
        with pytest.raises(ConnectError, match="Another worker"):
            OffsetFile(tmp_path / "offsets").open()
