"""The Raft quorum of a cluster in KRaft mode."""

import contextlib

import trio
from msgspec import Struct

from kafkalite.client import Brokers
from kafkalite.dashboard.monitor import CLIENT_ID, Monitor
from kafkalite.dashboard.selection import Selection
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages import describe_quorum as messages
from kafkalite.store.raft.wire import Status
from kafkalite.web.errors import HttpError

_TIMEOUT = 8.0


class VoterView(Struct):
    """None stands for what is not known."""

    id: int
    role: str | None = None
    term: int | None = None
    voted_for: int | None = None
    commit_index: int | None = None
    last_index: int | None = None
    last_terms: list[int] = []


async def voters(monitor: Monitor, _: Selection) -> dict[str, object]:
    """Only a local cluster's can each be asked. Of any other, the leader's view is shown."""
    if monitor.processes:
        views = await trio.to_thread.run_sync(monitor.processes.voters)
        return {"is_own_view": True, "rows": [_own_view(*each) for each in views.items()]}
    return {"is_own_view": False, "rows": await _leaders_view(monitor)}


def _own_view(voter: int, view: Status | None) -> VoterView:
    if not view:
        return VoterView(voter)
    is_learner = voter in view.members and not view.members[voter].is_voter
    log = view.commit_index, view.last_index, view.last_terms
    return VoterView(voter, "learner" if is_learner else view.role, view.term, view.voted_for, *log)


async def _leaders_view(monitor: Monitor) -> list[VoterView]:
    if not (monitor.is_kraft and (brokers := monitor.answering_brokers())):
        return []
    topic = messages.QuorumTopic(messages.METADATA_TOPIC, [messages.QuorumPartition(0)])
    request = messages.DescribeQuorumRequest([topic])
    client = Brokers(
        monitor.bootstrap, client_id=CLIENT_ID, timeout=_TIMEOUT, security=monitor.security
    )
    with contextlib.closing(client):
        answer = await client.call(brokers[0].address, messages.DESCRIBE_QUORUM, request)
    if answer.error_code:
        raise HttpError(answer.error_message or ErrorCode.from_wire(answer.error_code).description)
    log = answer.topics[0].partitions[0]
    return [
        VoterView(log.leader_id, "leader", log.leader_epoch, None, log.high_watermark, end)
        if each.replica_id == log.leader_id
        else VoterView(each.replica_id, last_index=end)
        for each in log.current_voters
        for end in [each.log_end_offset]
    ]
