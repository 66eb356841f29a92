import contextlib
import random
import subprocess
import sys
from functools import partial

import pytest

from kafkalite.protocol import consumer_protocol
from kafkalite.protocol.api import read_correlation_id, read_request_header
from kafkalite.protocol.codec import Codec
from kafkalite.protocol.errors import ApiError, ErrorCode, MalformedMessage
from kafkalite.protocol.fields import INT32, STRING, array, int16, int32, message, string
from kafkalite.protocol.messages import fetch, produce
from kafkalite.protocol.messages.api_versions import API_VERSIONS, ApiVersion, ApiVersionsResponse
from kafkalite.protocol.messages.heartbeat import HEARTBEAT, HeartbeatRequest
from kafkalite.protocol.varint import encode_unsigned
from tests.support.messages import APIS, decode_request, frame_of, random_message, random_response


@message
class Sample:
    name: str | None = string(nullable_since=1)
    numbers: list[int] = array(INT32)
    words: list[str] = array(STRING)
    added: int = int16(-1, since=1)
    extra: int = int32(since=2, tag=5)


SAMPLE = Codec(Sample, range(3), flexible_since=2)


def fetch_response(*records):
    partitions = [fetch.PartitionData(index, records=data) for index, data in enumerate(records)]
    return fetch.FetchResponse(responses=[fetch.FetchableTopicResponse(partitions=partitions)])


@pytest.mark.parametrize("api", APIS, ids=lambda api: api.name)
def test_damaged_frames_raise_only_malformed_message(api):
    rng = random.Random(api.key)
    for version in api.versions:
        request = random_message(rng, api.request_type, version)
        response = random_response(rng, api, version)
        for parts, decode in [
            (api.encode_request(request, version, 1, "c"), partial(decode_request, api)),
            (
                api.encode_response(response, version, 1),
                partial(api.decode_response, version=version),
            ),
        ]:
            frame = frame_of(parts)
            for cut in {len(frame) - 1, *rng.sample(range(len(frame)), min(len(frame), 100))}:
                with pytest.raises(MalformedMessage):
                    decode(frame[:cut])
            for _ in range(150):
                damaged = bytearray(frame)
                at = rng.randrange(min(len(frame), rng.choice([40, len(frame)])))
                junk = rng.choice([b"\0", b"\x7f\xff\xff\xff", b"\xff" * 6, rng.randbytes(9)])
                damaged[at : at + rng.randint(0, len(junk))] = junk
                with contextlib.suppress(MalformedMessage):
                    decode(damaged)


@pytest.mark.parametrize(
    ("version", "data", "reason"),
    [
        (0, b"\xff\xff" + bytes(8), "name cannot have length -1"),
        (1, b"\xff\xfe" + bytes(10), "name cannot have length -2"),
        (0, b"\0\1\xff" + bytes(8), "utf-8"),
        (0, b"\0\0\x7f\xff\xff\xff" + bytes(8), "numbers cannot have length 2147483647"),
        (0, bytes(6) + b"\x7f\xff\xff\xff" + bytes(8), "words cannot have length 2147483647"),
        (2, b"\x80" * 5 + b"\1" + bytes(8), "wider than 32 bits"),
        (2, encode_unsigned(2**15 + 1) + bytes(2**16), "name cannot have length 32768"),
        (2, b"\1\1\1\0\0" + b"\1\5\2" + bytes(4), "extra overruns"),
        (2, b"\1\1\1\0\0" + b"\1\x09\x10" + bytes(4), "tagged field 9 is cut off"),
        (3, bytes(20), "no Sample v3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_faults_are_named(version, data, reason):
    with pytest.raises(MalformedMessage, match=reason):
        SAMPLE.decode(data, version)


def test_unknown_tags_are_skipped():
    tags = b"\3" + b"\1\2xx" + b"\5\4\0\0\0\x2a" + b"\xc8\1\0"
    assert SAMPLE.decode(b"\2a\1\1\0\7" + tags, 2) == Sample("a", added=7, extra=42)


def test_unknown_tags_in_a_header_are_skipped():
    request = HeartbeatRequest("group", 3, "member")
    frame = frame_of(HEARTBEAT.encode_request(request, 4, 1, None))
    assert decode_request(HEARTBEAT, frame[:10] + b"\1\0\3abc" + frame[11:]) == request


def test_bytes_after_a_message_are_ignored():
    assert SAMPLE.decode(SAMPLE.encode(Sample("a"), 2) + b"more", 2) == Sample("a")


def test_a_field_outside_its_versions_is_dropped_and_reads_as_its_default():
    assert SAMPLE.decode(SAMPLE.encode(Sample(added=9), 0), 0).added == -1


def test_decoded_messages_share_no_lists():
    frame = frame_of(fetch.FETCH.encode_request(fetch.FetchRequest(), 4, 1, None))
    decode_request(fetch.FETCH, frame).forgotten_topics_data.append(fetch.ForgottenTopic())
    assert decode_request(fetch.FETCH, frame).forgotten_topics_data == []


@pytest.mark.parametrize(
    ("sample", "version", "reason"),
    [
        (Sample(None), 0, "name cannot be null"),
        (Sample("é" * 2**14), 2, "name is too long"),
        (Sample(added=2**15), 1, "Cannot encode Sample v1"),
        (Sample(), 3, "no Sample v3"),
    ],
)
def test_what_cannot_be_encoded_is_refused(sample, version, reason):
    with pytest.raises(ValueError, match=reason):
        SAMPLE.encode(sample, version)


@pytest.mark.parametrize("version", [3, 9])
def test_decoded_records_are_a_writable_view_of_the_frame(version):
    topic = produce.TopicProduceData("t", [produce.PartitionProduceData(0, b"abcd")])
    request = produce.ProduceRequest(topic_data=[topic])
    frame = bytearray(frame_of(produce.PRODUCE.encode_request(request, version, 1, None)))
    decode_request(produce.PRODUCE, frame).topic_data[0].partition_data[0].records[:2] = b"XY"
    assert b"XYcd" in frame


@pytest.mark.parametrize("version", [4, 13])
def test_large_records_are_parts_of_their_own(version):
    large, last = memoryview(bytes(100_000)), b"x" * 5000
    parts = fetch.FETCH.encode_response(fetch_response(large, b"small", last), version, 1)
    assert parts[1] is large
    assert parts[3] is last
    assert all(len(part) for part in parts)
    decoded = fetch.FETCH.decode_response(frame_of(parts), version)
    assert decoded == fetch_response(large, b"small", last)


def test_api_versions_answers_an_unknown_version_in_the_layout_of_version_0():
    frame = b"\0\x12\0\x63\0\0\0\7\xff\xff" + b"a body from the future"
    assert decode_request(API_VERSIONS, frame) == API_VERSIONS.request_type()
    reply = frame_of(API_VERSIONS.encode_response(ApiVersionsResponse(), 99, 7))
    assert reply == b"\0\0\0\7" + b"\0\x23" + b"\0\0\0\1" + b"\0\x12\0\0\0\4"
    assert API_VERSIONS.decode_response(reply, 4) == ApiVersionsResponse(35, [ApiVersion(18, 0, 4)])


def test_any_other_api_refuses_an_unknown_version():
    with pytest.raises(MalformedMessage, match="no HeartbeatRequest v99"):
        decode_request(HEARTBEAT, b"\0\x0c\0\x63\0\0\0\7\xff\xff" + bytes(20))


def test_a_client_id_need_not_be_utf_8():
    assert read_request_header(bytes(8) + b"\0\2a\xff").client_id == "a\ufffd"


def test_a_short_response_has_no_correlation_id():
    with pytest.raises(MalformedMessage):
        read_correlation_id(b"\0\0\0")


def test_a_newer_subscription_reads_as_the_latest_known():
    subscription = consumer_protocol.ConsumerProtocolSubscription(["t"], rack_id="r")
    data = b"\0\x09" + consumer_protocol.encode_subscription(subscription)[2:] + b"new field"
    assert consumer_protocol.decode_subscription(data) == subscription


@pytest.mark.parametrize("data", [b"", b"\0", b"\xff\xff" + bytes(8)])
def test_a_subscription_needs_a_version(data):
    with pytest.raises(MalformedMessage):
        consumer_protocol.decode_subscription(data)


def test_empty_bytes_assign_nothing():
    assert consumer_protocol.decode_assignment(b"").assigned_partitions == []


def test_an_api_error_takes_any_code_from_the_wire():
    assert ApiError(6).code is ErrorCode.NOT_LEADER_OR_FOLLOWER
    assert str(ApiError(6)) == ErrorCode.NOT_LEADER_OR_FOLLOWER.description
    error = ApiError(999, "news")
    assert (error.code, error.message) == (ErrorCode.UNKNOWN_SERVER_ERROR, "news")


def test_importing_one_api_loads_no_other_and_no_heavy_library():
    script = "import sys, kafkalite.protocol.messages.metadata; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"kafkalite.protocol.messages.fetch", "trio", "cramjam"}
