"""A process that runs the connector, and sends itself a signal in the midst of its work.

Some records are then durable with their offset, and later ones are on their way without it.
"""

import json
import os
import sys
import time

from kafkalite.connect import run_connector
from kafkalite.connect._connectors.postgres import PostgresSource


def main(bootstrap, config, worker, count, signal):
    class Doomed(PostgresSource):
        def read(self):
            sent, more = 0, None
            for batch in super().read():
                yield batch
                sent += len(batch.records)
                if more is None and sent >= count:
                    self.context.flush()
                    more = sent + count // 4
                elif more is not None and sent >= more:
                    os.kill(os.getpid(), signal)
                    more = float("inf")

    with run_connector(bootstrap, config, worker=worker, connector=Doomed) as run:
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            try:
                run.wait_until(lambda: False)
            except TimeoutError:
                continue


if __name__ == "__main__":
    main(*json.load(sys.stdin))
