import random
from collections import defaultdict

import pytest
import trio

from kafkalite.client import Batch, Record, TopicPartition
from kafkalite.streams._runtime.inbox import Inbox
from kafkalite.streams._runtime.sending import send_outputs
from kafkalite.streams._task import Output


class Logs:
    """In place of a producer. Keys are their own partitions."""

    def __init__(self):
        self.logs, self.calls = defaultdict(list), 0

    async def send_many(self, topic, values, *, keys, timestamps, headers, partition):
        self.calls += 1
        values = list(values)
        rows = zip(keys, values, timestamps, headers or [()] * len(values), strict=True)
        for key, (task, number), *rest in rows:
            self.logs[task, topic, key if partition is None else partition].append((number, *rest))


def sent(by_task):
    logs = Logs()
    trio.run(send_outputs, logs, by_task)
    return logs


@pytest.mark.parametrize("seed", range(10))
def test_joining_calls_keeps_each_tasks_order_in_each_partition(seed):
    rng = random.Random(seed)

    def output(task, n):
        partition, headers = rng.choice([None, 0, 1]), rng.choice([None, [[("n", n)]]])
        return Output(rng.choice("ab"), partition, [rng.randrange(2)], [(task, n)], [n], headers)

    by_task = [[output(task, n) for n in range(30)] for task in range(3)]
    expected = defaultdict(list)
    for each in (each for outputs in by_task for each in outputs):
        for place, rows in sent([[each]]).logs.items():
            expected[place] += rows
    assert sent(by_task).logs == expected


def test_many_tasks_make_one_call_for_each_destination():
    by_task = [
        [Output("t", partition, [0], [(task, 0)], [0], None) for partition in (None, 0, 1, 2)]
        for task in range(50)
    ]
    assert sent(by_task).calls == 4


def test_a_few_large_records_fill_an_inbox():
    inbox, partition = Inbox(), TopicPartition("t", 0)
    records = [Record("t", 0, n, 0, None, bytes(600_000), (), "CreateTime") for n in range(2)]
    inbox.put(Batch(partition, records, 2, 2, 2, "committed"))
    assert inbox.is_full
    assert [batch.next_offset for _ in range(3) for batch in inbox.take(1)] == [1, 2]
    assert not inbox.is_full
