"""Which worker runs each task, and which keep a standby of it. This does no I/O.

Tasks stay where their state is, and only as many move as balance needs. One with much state does
not move at once: its new worker first warms a standby up, while the old one goes on processing.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

ACCEPTABLE_LAG = 10_000  # changelog offsets: a restore of so few takes a moment


class TaskId(NamedTuple):
    subtopology: str
    partition: int

    def __str__(self) -> str:
        return f"{self.subtopology}/{self.partition}"


@dataclass
class Candidate:
    """A worker, with what it has now."""

    id: str
    host: str = ""
    owned: Collection[TaskId] = ()
    progress: Mapping[TaskId, int] = field(default_factory=dict)  # the sum of changelog offsets
    following: Collection[TaskId] = ()  # standbys that keep up, however fast the changelog grows


@dataclass
class Duties:
    active: list[TaskId] = field(default_factory=list)
    standby: list[TaskId] = field(default_factory=list)
    warming: list[TaskId] = field(default_factory=list)  # standbys that are to become active


def assign(
    tasks: Sequence[TaskId], stateful: Collection[str], workers: Sequence[Candidate], standbys: int
) -> dict[str, Duties]:
    """`stateful` names the subtopologies that have stores."""
    placement = _Placement(tasks, workers)
    holders = placement.place_by_state()
    placement.balance()
    duties = {worker.id: Duties() for worker in workers}
    for task, target in sorted(placement.targets.items()):
        if placement.is_warm(target, task):
            duties[target.id].active.append(task)
        else:
            duties[holders[task].id].active.append(task)
            duties[target.id].warming.append(task)
    if standbys:
        _add_standbys(duties, stateful, workers, standbys)
    return duties


class _Placement:
    def __init__(self, tasks: Sequence[TaskId], workers: Sequence[Candidate]) -> None:
        self.targets: dict[TaskId, Candidate] = {}
        self._tasks = sorted(tasks)
        self._workers = sorted(workers, key=lambda worker: worker.id)
        self._best = {task: max(w.progress.get(task, 0) for w in workers) for task in tasks}
        self._held: dict[str, dict[str, list[TaskId]]] = {
            worker.id: {task.subtopology: [] for task in self._tasks} for worker in workers
        }
        self._load: Counter[str] = Counter()

    def is_warm(self, worker: Candidate, task: TaskId) -> bool:
        lag = self._best[task] - worker.progress.get(task, 0)
        return lag <= ACCEPTABLE_LAG or task in worker.owned or task in worker.following

    def place_by_state(self) -> dict[TaskId, Candidate]:
        owners = {task: worker for worker in self._workers for task in worker.owned}
        for task in self._tasks:
            if task in owners:
                self._put(task, owners[task])
        for task in self._tasks:
            if task not in owners:
                self._put(task, self._best_home(task))
        return dict(self.targets)

    def _best_home(self, task: TaskId) -> Candidate:
        return min(
            (worker for worker in self._workers if self.is_warm(worker, task)),
            key=lambda w: (
                -w.progress.get(task, 0),
                self._count(w, task.subtopology),
                self._load[w.id],
            ),
        )

    def balance(self) -> None:
        """Spread each subtopology's tasks evenly, as they cost alike, and then the totals."""
        names = sorted({task.subtopology for task in self._tasks})
        for name in names:
            while self._level(name):
                pass
        while self._level(None):
            pass

    def _level(self, name: str | None) -> bool:
        """Make the cheapest move from a busiest worker to an idlest, if that helps."""
        counts = {worker.id: self._count(worker, name) for worker in self._workers}
        most, least = max(counts.values()), min(counts.values())
        if most - least < 2:
            return False
        moves = [
            (task, source, target)
            for source in self._workers
            if counts[source.id] == most
            for target in self._workers
            if counts[target.id] == least
            for each, tasks in self._held[source.id].items()
            if name in (None, each) and len(tasks) > self._count(target, each)
            for task in tasks
        ]
        task, source, target = min(moves, key=lambda move: self._cost(*move))
        self._held[source.id][task.subtopology].remove(task)
        self._load[source.id] -= 1
        self._put(task, target)
        return True

    def _cost(self, task: TaskId, source: Candidate, target: Candidate) -> tuple[int, ...]:
        return (
            not self.is_warm(target, task),
            task in source.owned,
            -target.progress.get(task, 0),  # A warm-up that has begun goes on.
            self._load[target.id] - self._load[source.id],
        )

    def _count(self, worker: Candidate, name: str | None) -> int:
        return self._load[worker.id] if name is None else len(self._held[worker.id][name])

    def _put(self, task: TaskId, worker: Candidate) -> None:
        self.targets[task] = worker
        self._held[worker.id][task.subtopology].append(task)
        self._load[worker.id] += 1


def _add_standbys(
    duties: dict[str, Duties], stateful: Collection[str], workers: Sequence[Candidate], count: int
) -> None:
    """On another machine if there is one, and then where there is a copy already."""
    for owner in workers:
        for task in duties[owner.id].active:
            if task.subtopology in stateful:
                others = [w for w in workers if w is not owner and task not in duties[w.id].warming]
                ranks = {
                    w.id: (
                        w.host == owner.host,
                        task not in w.following,
                        not w.progress.get(task),
                        len(duties[w.id].standby),
                    )
                    for w in others
                }
                for worker_id in sorted(ranks, key=ranks.__getitem__)[:count]:
                    duties[worker_id].standby.append(task)
