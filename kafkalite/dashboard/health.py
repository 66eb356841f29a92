"""What is wrong with a cluster, and what that means for those who use it."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.dashboard.monitor import Monitor

# What can be wrong with a partition, the worst first.
_VERDICTS = {
    "no leader": (
        "bad",
        "{} without a leader",
        "Nothing can be written or read there until a replica that was in sync comes back.",
    ),
    "leader silent": (
        "bad",
        "{} with a silent leader",
        "Writes and reads wait until it answers, or its session expires and another is elected.",
    ),
    "too few in sync": (
        "bad",
        "Writes have stopped on {}",
        "Fewer replicas are in sync than min.insync.replicas asks for, so acks=all is refused.",
    ),
    "follower silent": (
        "warn",
        "{} waiting for a silent follower",
        "Writes with acks=all wait until it answers, or is dropped from the ISR.",
    ),
    "under-replicated": ("warn", "{} under-replicated", ""),
}
TROUBLES = list(_VERDICTS)
_WITHOUT_ZOOKEEPER = (
    "Leaders go on serving, but until {} is back nobody can be elected, no ISR "
    "can change and no topic can be created. So a broker that dies is not replaced."
)


class Verdict(Struct):
    tone: str  # "good", "warn" or "bad"
    headline: str
    explanation: str = ""


def find_troubles(monitor: Monitor) -> Iterator[tuple[PartitionKey, str]]:
    answering = {broker.id for broker in monitor.answering_brokers()}
    for key, info in monitor.layout.partitions.items():
        if info.leader is None:
            yield key, "no leader"
        elif info.leader not in answering:
            yield key, "leader silent"
        elif len(info.isr) < min(monitor.settings(key[0]).min_isr, len(info.replicas)):
            yield key, "too few in sync"
        elif not answering.issuperset(info.isr):
            yield key, "follower silent"
        elif not info.is_healthy:
            yield key, "under-replicated"


def judge(monitor: Monitor, states: Counter[str], troubles: Counter[str]) -> Verdict:
    """From how many brokers are in each state, and how many partitions in each trouble."""
    if not monitor.is_current:
        if states["joining"] or not (states or monitor.problem):
            return Verdict("warn", "Waiting for a broker to answer", monitor.problem or "")
        return Verdict("bad", "No broker is answering")
    found = [trouble for trouble in TROUBLES if troubles[trouble]]
    headlines = [_VERDICTS[t][1].format(counted(troubles[t], "partition")) for t in found]
    if (zookeeper := judge_zookeeper(monitor)) and zookeeper.tone == "bad":
        others = [f"Stuck: {headline}." for headline in headlines]
        return Verdict("bad", zookeeper.headline, " ".join([zookeeper.explanation, *others]))
    if found:
        tone, _, explanation = _VERDICTS[found[0]]
        others = [f"Elsewhere: {headline}." for headline in headlines[1:]]
        return Verdict(tone, headlines[0], " ".join([explanation, *others]).strip())
    if missing := states.total() - states["up"] - states["joining"]:
        return Verdict("warn", f"{counted(missing, 'broker')} not answering")
    if states["joining"]:
        return Verdict("warn", f"{counted(states['joining'], 'broker')} joining")
    return Verdict("good", "Every replica is in sync")


def judge_zookeeper(monitor: Monitor) -> Verdict | None:
    """None unless something is wrong."""
    meanwhile = _WITHOUT_ZOOKEEPER.format(monitor.store_name)
    if monitor.has_lost_zookeeper:
        return Verdict("bad", f"The brokers have lost {monitor.store_name}", meanwhile)
    if not monitor.zookeeper_problem:
        return None
    if monitor.has_seen_zookeeper:
        return Verdict("bad", "ZooKeeper has stopped answering", meanwhile)
    doubt = "It may be down, or only out of the dashboard's reach."
    return Verdict("warn", "ZooKeeper cannot be seen", f"{monitor.zookeeper_problem} {doubt}")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
