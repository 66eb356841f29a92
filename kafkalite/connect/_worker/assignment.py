"""How the workers of a group share connectors and tasks. There is no I/O here.

Each worker reports what it holds, and the group's leader answers with a share for each. What has to
move is first given to nobody. Its holder stops it and asks for another round, in which it is free
to give. So no two members of the group run the same thing, and all else runs on meanwhile.
"""

from collections import Counter
from collections.abc import Collection, Mapping

import msgspec

from kafkalite.connect._worker.units import Unit, units_of


class Report(msgspec.Struct):
    """What a worker tells the leader, whose own view of the config topic may be older."""

    position: int  # in the config topic
    task_counts: dict[str, int]  # of each connector, at that position
    held: list[Unit]


class Plan(msgspec.Struct):
    """The leader's answer to one worker, with the view of the config topic that it rests on."""

    position: int
    task_counts: dict[str, int]
    share: list[Unit]


def assign(reports: Mapping[str, Report]) -> dict[str, Plan]:
    newest = max(reports.values(), key=lambda report: report.position)
    units = units_of(newest.task_counts)
    holders = {unit: member for member in sorted(reports) for unit in reports[member].held}
    shares: dict[str, list[Unit]] = {member: [] for member in sorted(reports)}
    for are_tasks in True, False:  # Connectors do little, so each kind is balanced by itself.
        kind = [unit for unit in units if unit.is_task == are_tasks]
        for member, share in _balance(kind, list(shares), holders).items():
            shares[member] += [unit for unit in share if holders.get(unit, member) == member]
    return {
        member: Plan(newest.position, newest.task_counts, share) for member, share in shares.items()
    }


def _balance(
    units: list[Unit], members: list[str], holders: Mapping[Unit, str]
) -> dict[str, list[Unit]]:
    """Shares that differ in size by one at most, reached with the fewest moves."""
    shares: dict[str, list[Unit]] = {member: [] for member in members}
    free: list[Unit] = []
    for unit in units:
        (shares[holders[unit]] if unit in holders else free).append(unit)
    least, larger = divmod(len(units), len(members))
    by_load = sorted(members, key=lambda member: -len(shares[member]))
    sizes = {member: least + (place < larger) for place, member in enumerate(by_load)}
    # How many of each connector's tasks a member has. They are spread where there is a choice.
    siblings = {member: Counter(unit.connector for unit in shares[member]) for member in members}
    for member, share in shares.items():
        while len(share) > sizes[member]:
            ((name, _),) = siblings[member].most_common(1)
            share.remove(unit := max(unit for unit in share if unit.connector == name))
            siblings[member][name] -= 1
            free.append(unit)
    for unit in free:
        with_room = (member for member in members if len(shares[member]) < sizes[member])
        member = min(with_room, key=lambda m: (siblings[m][unit.connector], len(shares[m])))
        shares[member].append(unit)
        siblings[member][unit.connector] += 1
    return shares


class Member:
    """One worker's side of the exchange."""

    def __init__(self) -> None:
        self.share: frozenset[Unit] = frozenset()
        self._plan: Plan | None = None  # None while a round is under way
        self._reported: frozenset[Unit] = frozenset()

    def report(
        self, position: int, task_counts: dict[str, int], running: Collection[Unit]
    ) -> Report:
        """All of its share counts as held, since any of it may start before the answer comes."""
        self._plan, self._reported = None, self.share.union(running)
        return Report(position, task_counts, sorted(self._reported))

    def accept(self, plan: Plan) -> None:
        self._plan, self.share = plan, frozenset(plan.share)

    def lose(self) -> None:
        """The group has gone on without this worker, or may have."""
        self._plan, self.share = None, frozenset()

    def needs_round(
        self, position: int, task_counts: dict[str, int], running: Collection[Unit]
    ) -> bool:
        if not (plan := self._plan):
            return False
        if position >= plan.position and task_counts != plan.task_counts:
            return True
        withheld = self._reported.intersection(units_of(plan.task_counts)) - self.share
        return bool(withheld) and withheld.isdisjoint(running)
