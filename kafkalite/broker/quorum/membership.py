"""Adding or removing a voter at an operator's request. This runs on the quorum's leader."""

from collections.abc import Callable

import trio

from kafkalite.broker.quorum.voter import Voter
from kafkalite.net.calls import PEER_FAILURES, Empty
from kafkalite.net.network import Address
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.store.raft.leader import Leader
from kafkalite.store.raft.link import QuorumClient
from kafkalite.store.raft.messages import Member
from kafkalite.store.raft.wire import FIND_LEADER, VoterChange, directory_of

_PROBE_TIMEOUT = 5.0
_ALIVE_FOR = 2.0


async def change_voter(voter: Voter, client: QuorumClient, change: VoterChange) -> None:
    """Returns once the change is committed. Raises `ApiError`."""
    member = await _introduce(client, change, change.address) if change.address else None
    log, outcome = voter.node.log, list[int | ApiError | None]()

    def attempt(now: float) -> None:
        try:
            outcome.append(_start(_leader(voter), change, member, now))
        except ApiError as error:
            outcome.append(error)

    def is_done() -> bool:
        found = log.members.get(change.node_id)
        is_wanted = bool(found and found.is_voter) if member else not found
        return is_wanted and log.members_index <= log.commit_index

    with trio.move_on_after(change.timeout):
        while not any(outcome):
            outcome.clear()
            voter.post(attempt)
            await _until(voter, lambda: bool(outcome))
            if isinstance(outcome[0], ApiError):
                raise outcome[0]
            if outcome[0] is None:
                await voter.next_step()
        await _until(voter, is_done)
        return
    then = "It will vote once it has caught up." if member else "It may yet take effect."
    raise ApiError(ErrorCode.REQUEST_TIMED_OUT, f"The change is not committed yet. {then}")


async def _until(voter: Voter, condition: Callable[[], bool]) -> None:
    await voter.next_step()
    while not condition():
        await voter.next_step()


def _leader(voter: Voter) -> Leader:
    if not voter.node.leader:
        raise ApiError(ErrorCode.NOT_LEADER_OR_FOLLOWER, "The quorum's leader has changed.")
    return voter.node.leader


async def _introduce(client: QuorumClient, change: VoterChange, address: Address) -> Member:
    try:
        with trio.fail_after(_PROBE_TIMEOUT), await client.dial(address) as peer:
            found = await peer.call(FIND_LEADER, Empty())
    except PEER_FAILURES as error:
        message = f"Cannot reach the controller at {address}: {error or 'it is silent'}"
        raise ApiError(ErrorCode.INVALID_REQUEST, f"{message}. Start it first.") from None
    if (found.node_id, directory_of(found)) != (change.node_id, change.directory_id):
        message = f"At {address} is node {found.node_id}, with directory {directory_of(found)}."
        raise ApiError(ErrorCode.INVALID_REQUEST, message)
    if [*found.members] == [change.node_id]:
        raise ApiError(
            ErrorCode.INVALID_REQUEST,
            f"Node {change.node_id} has founded a quorum of its own. Format an empty directory for "
            "it with --no-initial-controllers.",
        )
    return Member(address, found.incarnation, is_voter=False)


def _start(leader: Leader, change: VoterChange, member: Member | None, now: float) -> int | None:
    """Returns the index of the change, or None while another is under way."""
    node, present = change.node_id, leader.log.members.get(change.node_id)
    if member and present and present.is_voter:
        raise ApiError(ErrorCode.DUPLICATE_VOTER, f"Node {node} is a voter already.")
    if not member:
        if not present or directory_of(present) != change.directory_id:
            message = f"No voter has the id {node} and the directory {change.directory_id}."
            raise ApiError(ErrorCode.VOTER_NOT_FOUND, message)
        _require_majority_without(leader, node, now)
    return leader.change_member(node, member, now) if leader.may_change_members else None


def _require_majority_without(leader: Leader, node: int, now: float) -> None:
    left = [each for each in leader.log.voters if each != node]
    silent = [n for n in left if n != leader.id and now - leader.followers[n].heard_at > _ALIVE_FOR]
    if len(left) - len(silent) <= len(left) // 2:
        why = f"node {silent[0]} does not answer" if silent else "it is the last voter"
        raise ApiError(
            ErrorCode.INVALID_REQUEST, f"Without node {node} there is no majority, since {why}."
        )
