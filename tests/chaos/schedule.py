"""Decides which faults come when, and runs them."""

import logging
import random
import time
from collections import Counter
from functools import partial

from tests.chaos.faults import NETWORK_FAULTS, PROCESS_FAULTS, WORKER_FAULTS

logger = logging.getLogger(__name__)


class Schedule:
    """Faults come in rounds of one to three that overlap. Most also hit a stream worker."""

    def __init__(self, bed, seed):
        self.counts = Counter()
        self.overlapping = self.worker_faults = 0
        self.recoveries = []  # seconds
        self._bed = bed
        self._rng = random.Random(seed)
        self._workers_rng = random.Random(f"workers {seed}")
        self._weights = PROCESS_FAULTS | (NETWORK_FAULTS if bed.network.can_cut else {})
        self._deck = []
        self._active = set()

    def run(self, faults, seconds, recover):
        deadline = time.monotonic() + seconds
        while self.counts.total() < faults and time.monotonic() < deadline:
            size = self._rng.choices([1, 2, 3], [5, 4, 1])[0]
            self._run_round(min(size, faults - self.counts.total()))
            if self._rng.random() < 0.75:  # The other rounds are hit while they recover.
                self._time(recover)
        self._time(recover)

    def _time(self, recover):
        start = time.monotonic()
        recover()
        self.recoveries.append(time.monotonic() - start)
        logger.info("recovered in %.1f s", self.recoveries[-1])

    def _run_round(self, size):
        due, start = {}, time.monotonic()
        for _ in range(size):
            due[self._fault(self._deal(), random.Random(self._rng.getrandbits(64)))] = start
            start += self._rng.uniform(0, 1.5)
        if (rng := self._workers_rng).random() < 0.6:
            fault = rng.choice(WORKER_FAULTS)(self._bed, rng, self._announce_for_worker)
            due[fault] = time.monotonic() + rng.uniform(0, 1.5)
        while due:
            self._bed.check()
            fault = min(due, key=due.get)
            if (wait := due[fault] - time.monotonic()) > 0:
                time.sleep(min(wait, 0.1))
            elif (delay := next(fault, None)) is None:
                del due[fault]
            else:
                due[fault] = time.monotonic() + delay

    def _deal(self):
        """From a shuffled deck, so that even a short run has every kind."""
        if not self._deck:
            self._deck = list(Counter(self._weights).elements())
            self._rng.shuffle(self._deck)
        return self._deck.pop()

    def _fault(self, kind, rng):
        numbers = []  # stays empty if the fault finds no victim
        yield from kind(self._bed, rng, partial(self._announce, kind, numbers))
        for number in numbers:
            self._active.remove(number)
            logger.debug("fault %d is healed", number)

    def _announce_for_worker(self, description):
        self.worker_faults += 1
        logger.info("meanwhile: %s", description)

    def _announce(self, kind, numbers, description):
        self.counts[kind.__name__.replace("_", " ")] += 1
        self.overlapping += bool(self._active)
        numbers.append(number := self.counts.total())
        self._active.add(number)
        logger.info("fault %d: %s", number, description)
