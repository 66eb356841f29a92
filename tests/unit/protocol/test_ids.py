import random
from types import SimpleNamespace

import pytest

from kafkalite.protocol.ids import NO_ID, format_id, parse_id, random_id


@pytest.mark.parametrize(
    ("id_", "text"),
    [(NO_ID, "A" * 22), (b"\xfb\xff" + bytes(13) + b"\1", "-_8AAAAAAAAAAAAAAAAAAQ")],
)
def test_ids_are_unpadded_url_safe_base64(id_, text):
    assert format_id(id_) == text
    assert parse_id(text) == id_


@pytest.mark.parametrize("text", ["", "A" * 21, "A" * 23, "A" * 21 + "/", "A" * 22 + "\n"])
def test_other_text_is_refused(text):
    with pytest.raises(ValueError, match="is not an id"):
        parse_id(text)


def test_a_random_id_is_neither_reserved_nor_like_a_flag():
    draws = iter([NO_ID, (1).to_bytes(16), b"\xf8" * 16, b"\7" * 16])
    assert random_id(SimpleNamespace(randbytes=lambda _: next(draws))) == b"\7" * 16


def test_a_random_id_follows_from_the_seed():
    assert random_id(random.Random(1)) == random_id(random.Random(1)) != random_id(random.Random(2))
