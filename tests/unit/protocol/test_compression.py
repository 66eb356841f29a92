import contextlib
import gzip
import random
import tracemalloc

import lz4.frame
import pytest
import snappy
import zstandard
from kafka import codec as kafka_python

from kafkalite.protocol.compression import Compression, compress, decompress
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.varint import encode_unsigned

CODECS = [codec for codec in Compression if codec]
# Several blocks' worth, some of which compress and some of which do not.
DATA = b"kafka " * 40_000 + random.Random(0).randbytes(150_000)

every_codec = pytest.mark.parametrize("codec", CODECS, ids=lambda codec: codec.name)


def refusal(codec, data, limit=2**27):
    with pytest.raises(ApiError) as caught:
        decompress(codec, data, limit)
    return caught.value.code


@every_codec
@pytest.mark.parametrize("data", [b"", b"x", DATA, bytes(5_000_000)], ids=len)
def test_both_we_and_kafka_python_read_what_we_write(codec, data):
    compressed = compress(codec, memoryview(data))
    assert getattr(kafka_python, f"{codec.name.lower()}_decode")(compressed) == data
    assert decompress(codec, memoryview(compressed), len(data)) == data


def test_lz4_blocks_are_independent():
    assert not lz4.frame.get_frame_info(compress(Compression.LZ4, DATA))["block_linked"]


def zstd_stream(data):
    """A frame that does not state its size, like Java's."""
    stream = zstandard.ZstdCompressor().compressobj()
    return stream.compress(data) + stream.flush()


@pytest.mark.parametrize(
    ("codec", "encode"),
    [
        (Compression.GZIP, gzip.compress),
        (Compression.SNAPPY, snappy.compress),
        (Compression.SNAPPY, kafka_python.snappy_encode),
        (Compression.LZ4, kafka_python.lz4_encode),
        (
            Compression.LZ4,
            lambda data: lz4.frame.compress(
                data,
                block_linked=False,
                store_size=False,
                block_checksum=True,
                content_checksum=True,
            ),
        ),
        (Compression.ZSTD, kafka_python.zstd_encode),
        (Compression.ZSTD, zstd_stream),
    ],
)
def test_we_read_the_forms_that_clients_write(codec, encode):
    for data in DATA, bytes(1_000_000):
        assert decompress(codec, encode(data), len(data)) == data


@pytest.mark.parametrize("codec", Compression, ids=lambda codec: codec.name)
@pytest.mark.parametrize("limit", [10, len(DATA) - 2, len(DATA) - 1])
def test_the_limit_is_exact(codec, limit):
    assert refusal(codec, compress(codec, DATA), limit) == ErrorCode.MESSAGE_TOO_LARGE


@every_codec
def test_memory_follows_the_data_and_stops_at_the_limit(codec):
    small, bomb = compress(codec, b"small"), compress(codec, bytes(30_000_000))
    tracemalloc.start()
    try:
        assert decompress(codec, small, 2**27) == b"small"
        assert refusal(codec, bomb, 100_000) == ErrorCode.MESSAGE_TOO_LARGE
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def test_a_snappy_block_is_not_believed_about_its_size():
    with pytest.raises(ApiError, match="claims more bytes"):
        decompress(Compression.SNAPPY, encode_unsigned(2**26) + b"\0x", 2**27)


def test_lz4_that_java_cannot_read_is_refused():
    linked = lz4.frame.compress(DATA, block_linked=True)
    assert refusal(Compression.LZ4, linked) == ErrorCode.INVALID_RECORD
    two_frames = compress(Compression.LZ4, b"x") * 2
    assert refusal(Compression.LZ4, two_frames) == ErrorCode.INVALID_RECORD


def test_an_unknown_codec_is_refused():
    assert refusal(5, b"") == ErrorCode.UNSUPPORTED_COMPRESSION_TYPE


@every_codec
def test_damage_raises_only_api_error(codec):
    rng = random.Random(int(codec))
    compressed = compress(codec, b"kafka " * 100 + rng.randbytes(50))
    for damaged in compressed[:-1], compressed[:30], compressed + b"junk", b"junk" * 9:
        assert refusal(codec, damaged) == ErrorCode.INVALID_RECORD
    for _ in range(1000):
        damaged = bytearray(compressed)
        damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        with contextlib.suppress(ApiError):
            decompress(codec, damaged[: rng.choice([None, rng.randrange(len(damaged))])], 2**20)
