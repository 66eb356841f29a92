"""Measures kafkalite against its targets, and fails if it misses one. Use a quiet machine."""

import argparse
import contextlib
import sys

from tests.bench import failover, startup
from tests.bench.rows import as_json, as_line
from tests.chaos.workspace import workspace

_LIMIT_S = 30 * 60


def main():
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="take fewer samples")
    parser.add_argument("--json", action="store_true", help="print the rows as a JSON list")
    arguments = parser.parse_args()
    rows, progress = [], sys.stderr if arguments.json else sys.stdout
    with workspace("bench", _LIMIT_S) as directory:
        for part in startup, failover:
            with contextlib.closing(part.measure(directory, quick=arguments.quick)) as measuring:
                for row in measuring:
                    rows.append(row)
                    print(as_line(row), file=progress, flush=True)
    if arguments.json:
        print(as_json(rows))
    return 1 if any(row.is_missed for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
