"""Records with everything that an export could lose, the same for each seed."""

import random

from kafkalite.client import Record

_TEXTS = [
    *("", " ", "null", "007", "1E5", "-5", "=1+1", "'", "'=x", '"', ",", ";", "\\", "\\u0041"),
    *(
        "a\nb",
        "a\r\nb",
        "\r",
        "\t",
        "\0",
        "\x1b[2J",
        "\x85",
        "\u2028",
        "\ufeff",
        "\u202e",
        "é",
        "😀",
    ),
    *('{"base64": "AA=="}', '{"status":"paid","n":12345678901234567890.10}'),
]
_BINARY = [b"\xff", b"\xc3", b"\xed\xa0\x80", b"\0\0\0\0\x01\x0a\x0d", b"\xef\xbb\xbf\xff"]
_TIMES = [0, 1, 1_700_000_000_000, 253_402_300_800_000, 2**53 + 1]


def mixed_records(count, *, seed=0, partitions=3):
    rng = random.Random(seed)

    def data():
        match rng.randrange(6):
            case 0:
                return None
            case 1:
                return rng.randbytes(rng.randrange(40))
            case 2:
                return rng.choice(_BINARY)
        return "".join(rng.choices(_TEXTS, k=rng.choice([1, 1, 3]))).encode()

    def name():
        return rng.choice(["a", "a", "", "é=", "\udcff"])

    for offset in range(count):
        headers = tuple((name(), data()) for _ in range(rng.choice([0, 0, 0, 1, 3])))
        time = rng.choice(_TIMES) if offset % 50 == 0 else 1_700_000_000_000 + rng.randrange(9999)
        partition = rng.randrange(partitions)
        yield Record("t", partition, offset, time, data(), data(), headers, "CreateTime")


def kept_parts(record):
    return record.partition, record.timestamp, record.key, record.value, list(record.headers)
