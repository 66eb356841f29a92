import trio
from trio.testing import MockClock

from kafkalite.broker.controller.jobs import Jobs, Priority


def test_an_urgent_job_that_rested_does_not_wait_for_the_end_of_bulk_work():
    """Such as the second step of a large change of ISRs, just after a failover."""
    jobs, done = Jobs(publish=lambda: None), []

    async def urgent():
        done.append("urgent")

    async def bulk():
        jobs.rest()
        jobs.add(urgent, Priority.REPLICATION, delay=jobs.rest_left)
        await jobs.give_way()
        done.append("bulk")

    jobs.add(bulk)
    trio.run(jobs.run_next, clock=MockClock(autojump_threshold=0))
    assert done == ["urgent", "bulk"]
