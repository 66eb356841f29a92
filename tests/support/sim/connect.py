"""A seeded simulation of Connect's workers: their real decisions, among modelled surroundings.

Each step is one small event, chosen at random: a worker reads a config record, joins, hears the
leader's plan, or obeys its supervisor; a run starts, ends or fails; a user changes something; a
worker dies or is cut off. Afterwards the faults end, and the group must settle.
"""

import random
from collections import Counter

from kafkalite.connect._worker import config_state
from kafkalite.connect._worker.assignment import Member, assign
from kafkalite.connect._worker.config_state import ConfigState, RestartRequest
from kafkalite.connect._worker.supervisor import Backoff, Supervisor, wanted_units
from kafkalite.connect._worker.units import Unit, units_of


class SimWorker:
    def __init__(self, name):
        self.name = name
        self.config, self.member = ConfigState(), Member()
        self.supervisor = Supervisor(Backoff(1, 8))
        self.runs = {}  # each unit's phase: "starting", "running" or "stopping"
        self.abandoned = set()
        self.is_member = False
        self.is_cut_off = False  # The group has dropped it, and it has yet to notice.
        self.plan = None  # on its way from the leader

    def view(self):
        return self.config.position, self.config.task_counts(), self.runs.keys()


class Simulation:
    def __init__(self, seed, assign=assign):
        self.random = random.Random(seed)
        self.assign = assign
        self.log, self.truth = [], ConfigState()
        self.workers, self.names = [], iter(range(10**6))
        self.reports = None  # of the round that is under way
        self.now = 0.0

    def run(self, steps=600):
        self.add_worker()
        for _ in range(steps):
            if self.random.random() < 0.06:
                self.random.choice([self.change, self.change, self.add_worker, self.fault])()
            elif self.workers:
                self.random.choice(self.moves())(self.random.choice(self.workers))
            self.check_no_unit_runs_twice()
        self.add_worker()
        self.settle()
        self.check_settled()

    def moves(self):
        return [self.read, self.notice, self.join, self.hear, self.obey, self.progress]

    def settle(self):
        quiet = 0
        for _ in range(200):
            before = self.snapshot()
            for worker in self.workers:
                for move in self.moves():
                    move(worker)
                    self.check_no_unit_runs_twice()
            self.now += 8
            if (quiet := quiet + 1 if self.snapshot() == before else 0) == 3:
                return
        raise AssertionError("the group never settles")

    def snapshot(self):
        return self.reports is None or object(), [
            (dict(worker.runs), worker.config.position) for worker in self.workers
        ]

    def write(self, records):
        for key, value in records:
            self.truth.apply(key, value, len(self.log))
            self.log.append((key, value))

    def change(self):
        name, choose = self.random.choice("abc"), self.random.choice
        tasks = config_state.task_records(name, [{}] * self.random.randrange(6))
        options = [[config_state.config_record(name, {}), *tasks]] * 2
        if name in self.truth.connectors:
            options += [
                config_state.removal_records(name),
                [config_state.target_record(name, choose(["STARTED", "PAUSED", "STOPPED"]))],
                [
                    config_state.restart_record(
                        RestartRequest(Unit(name), True, choose([0, 1]) == 1)
                    )
                ],
            ]
        self.write(choose(options))

    def add_worker(self):
        if len(self.workers) < 4:
            self.workers.append(worker := SimWorker(f"worker-{next(self.names)}"))
            while worker.config.position < len(self.log):
                self.read(worker)
            self.begin_round()

    def fault(self):
        if not self.workers:
            return
        worker, kind = self.random.choice(self.workers), self.random.randrange(3)
        if kind == 0:
            if live := [unit for unit, phase in worker.runs.items() if phase != "stopping"]:
                self.end(worker, self.random.choice(live), "it broke")
            return
        if kind == 1:
            self.workers.remove(worker)
        worker.is_cut_off, worker.plan = True, None
        if self.reports:
            self.reports.pop(worker.name, None)
        self.begin_round()

    def begin_round(self):
        if self.reports is None:
            self.reports = {}

    def read(self, worker):
        for key, value in self.log[worker.config.position :][: self.random.randint(1, 8)]:
            worker.config.apply(key, value, worker.config.position)

    def notice(self, worker):
        if worker.is_cut_off:
            worker.is_cut_off = worker.is_member = False
            worker.abandoned |= worker.runs.keys()
            worker.member.lose()
            worker.supervisor.restart_all()
            self.begin_round()
        elif worker.member.needs_round(*worker.view()):
            self.begin_round()

    def join(self, worker):
        if self.reports is None or worker.is_cut_off:
            return
        if worker.name not in self.reports:
            position, counts, running = worker.view()
            worker.plan = None  # A plan that it had not yet heard is lost.
            report = worker.member.report(position, counts, running if worker.is_member else ())
            self.reports[worker.name] = report
        members = [each for each in self.workers if not each.is_cut_off]
        if len(self.reports) == len(members):
            plans, self.reports = self.assign(self.reports), None
            for member in members:
                member.plan = plans[member.name]

    def hear(self, worker):
        if worker.plan:
            worker.member.accept(worker.plan)
            worker.plan, worker.is_member = None, True

    def obey(self, worker):
        self.now += 0.1
        for request in worker.config.requests:
            worker.supervisor.restart(request)
        worker.config.requests.clear()
        wanted = wanted_units(worker.config, worker.member.share)
        for action, unit in worker.supervisor.step(wanted, self.now):
            assert (unit in worker.runs) == (action == "stop"), f"{unit} runs twice on one worker"
            worker.runs[unit] = "starting" if action == "start" else "stopping"

    def progress(self, worker):
        for unit, phase in list(worker.runs.items()):
            if self.random.random() < 0.3 and self.reports is not None:
                continue
            if phase == "stopping":
                self.end(worker, unit, None)
            else:
                worker.supervisor.started(unit, self.now)
                worker.runs[unit] = "running"

    def end(self, worker, unit, trace):
        del worker.runs[unit]
        worker.abandoned.discard(unit)
        worker.supervisor.ended(unit, trace, self.now)

    def check_no_unit_runs_twice(self):
        """But on a worker that is cut off. That is what fencing is for."""
        members = [worker for worker in self.workers if not worker.is_cut_off]
        runs = Counter(unit for it in members for unit in it.runs.keys() - it.abandoned)
        assert max(runs.values(), default=0) <= 1, f"two workers run {runs.most_common(1)}"

    def check_settled(self):
        units = units_of(self.truth.task_counts())
        due = [u for u in units if not u.is_task or self.truth.target(u.connector) == "STARTED"]
        running = [unit for worker in self.workers for unit in worker.runs]
        assert sorted(running) == due, "what runs is not what should"
        loads = [sum(unit.is_task for unit in worker.member.share) for worker in self.workers]
        assert max(loads) - min(loads) <= 1, f"the shares are uneven: {loads}"
