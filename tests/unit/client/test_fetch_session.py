from kafkalite.client import TopicPartition
from kafkalite.client._consumer.fetch_session import FetchSession, Question
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.fetch import (
    FetchableTopicResponse,
    FetchRequest,
    FetchResponse,
    PartitionData,
)

T0, T1 = TopicPartition("t", 0), TopicPartition("t", 1)
ID = b"1" * 16


def ask(session, offsets, topic_id=ID):
    request = FetchRequest()
    session.fill_in(request, {p: Question(topic_id, 0, at, -1) for p, at in offsets.items()})
    return request


def summary(request):
    named = [partition.partition for topic in request.topics for partition in topic.partitions]
    return request.session_id, request.session_epoch, named


def opened():
    session = FetchSession(is_kept=True)
    answers = [PartitionData(index, high_watermark=5 + index) for index in (0, 1)]
    response = FetchResponse(session_id=7, responses=[FetchableTopicResponse("", ID, answers)])
    session.accept(ask(session, {T0: 0, T1: 0}), response)
    assert len(list(session.answers(response))) == 2
    return session


def test_a_partition_that_is_left_out_is_as_it_was_unless_we_are_throttled():
    session = opened()
    request = ask(session, {T0: 5, T1: 0})
    assert summary(request) == (7, 1, [0])
    answers = session.answers(FetchResponse(session_id=7))
    assert {partition: answer.high_watermark for partition, answer in answers} == {T0: 5, T1: 6}
    assert not list(session.answers(FetchResponse(throttle_time_ms=100, session_id=7)))


def test_all_is_asked_again_after_a_lost_response_or_session_and_for_a_new_topic():
    unanswered, dropped, offsets = opened(), opened(), {T0: 0, T1: 0}
    ask(unanswered, offsets)
    lost = FetchResponse(error_code=ErrorCode.FETCH_SESSION_ID_NOT_FOUND)
    assert not dropped.accept(ask(dropped, offsets), lost)
    for request in (
        ask(unanswered, offsets),
        ask(dropped, offsets),
        ask(opened(), offsets, b"2" * 16),
    ):
        assert summary(request) == (7, 0, [0, 1])


def test_a_leader_that_keeps_no_session_is_always_asked_for_all():
    session = FetchSession(is_kept=True)
    for _ in range(2):
        request = ask(session, {T0: 0, T1: 0})
        assert summary(request) == (0, 0, [0, 1])
        assert session.accept(request, FetchResponse())
