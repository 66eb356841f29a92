"""Quix Streams keeps a window's state, and gets it back from the changelog."""

import json
import os
import random
import shutil
import time
from pathlib import Path

import pytest

from kafkalite.client import JSON, TEXT
from kafkalite.client.blocking import Admin, Producer
from kafkalite.system.processes import spawn
from tests.support.ecosystem.quix.environment import quix_python
from tests.support.ecosystem.results import create_topics, read_topic, wait_on

pytestmark = pytest.mark.timeout(600)

HERE = Path(__file__).parent
MINUTE_MS = 60_000
METERS = [f"meter-{number}" for number in range(12)]


@pytest.fixture(scope="module")
def python():
    return quix_python()


@pytest.mark.parametrize("guarantee", ["at-least-once", "exactly-once"])
def test_open_windows_survive_the_loss_of_local_state(make_cluster, python, tmp_path, guarantee):
    bootstrap, state = make_cluster().bootstrap, tmp_path / "state"
    create_topics(bootstrap, "readings", "minutes")
    start = (int(time.time()) // 60 - 10) * MINUTE_MS
    generator, sent = random.Random(1), []

    def process(seconds):
        """Run the application over each meter's readings at these times, and then stop it."""
        with Producer(bootstrap, key_serializer=TEXT, value_serializer=JSON) as producer:
            for at in (start + 1000 * second for second in seconds):
                for meter in METERS:
                    sent.append((meter, at, watts := generator.randrange(1000)))
                    producer.send("readings", {"watts": watts}, key=meter, timestamp=at)
        command = [str(python), str(HERE / "meter.py"), bootstrap, str(state), guarantee]
        # These variables would connect it to its maker's cloud.
        env = {k: v for k, v in os.environ.items() if not k.lower().startswith("quix")}
        with spawn(command, log=tmp_path / "meter.log", env=env) as app, Admin(bootstrap) as admin:

            def has_committed_all():
                offsets = admin.list_group_offsets("meter").items()
                return sum(at for (name, _), at in offsets if name == "readings") == len(sent)

            wait_on(app, has_committed_all, "the application to commit its input")
        assert app.exit_code() == 0, app.output()

    def totals(minutes):
        for begin in range(start, start + minutes * MINUTE_MS, MINUTE_MS):
            end = begin + MINUTE_MS
            for meter in METERS:
                watts = [w for m, at, w in sent if m == meter and begin <= at < end]
                yield meter, {"start": begin, "end": end, "total": sum(watts), "count": len(watts)}

    def check_closed_windows(minutes):
        found = [
            (m.key().decode(), json.loads(m.value())) for m in read_topic(bootstrap, "minutes")
        ]
        found.sort(key=lambda pair: (pair[1]["start"], METERS.index(pair[0])))
        assert found == list(totals(minutes))

    process(range(150))
    check_closed_windows(2)

    # Half of the third minute is now only in the changelog: its readings will not be read again.
    shutil.rmtree(state)
    process(range(150, 241))
    check_closed_windows(4)
