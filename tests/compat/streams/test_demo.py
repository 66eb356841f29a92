"""kl-demo streams."""

import re
from pathlib import Path

from kafkalite_cli.demo import revenue
from tests.support.clusters import processes_in
from tests.support.commands import run


def figures(output):
    return {name: int(n) for name, n in re.findall(r"^ +([a-z, ]+?) +(\d+)$", output, re.M)}


def test_every_cent_is_right_after_a_worker_and_a_broker_are_killed(tmp_path):
    output = run("kl-demo", "streams", env={"TMPDIR": str(tmp_path)}, timeout_s=170).stdout

    assert re.search(r"Kill worker B.*kill -9 \d+.*Kill broker \d", output, re.S)
    found = figures(output)
    assert found["cents, by the application"] == found["cents, added up directly"] > 0
    assert found["totals compared"] > 100
    assert found["totals that differ"] == 0
    assert processes_in(tmp_path) == list(tmp_path.iterdir()) == []


def test_one_order_that_counts_twice_fails_the_demo(tmp_path):
    twice = '.flat_map(lambda key, order: [(key, order)] * (1 + (key == "order-7")))\n.select_key'
    program = tmp_path / "wrong.py"
    program.write_text(Path(revenue.__file__).read_text().replace(".select_key", twice))
    script = (
        f"from kafkalite_cli.demo import main, streams; streams.PROGRAM = {str(program)!r}; main()"
    )
    options = {"env": {"TMPDIR": str(tmp_path)}, "check": False, "timeout_s": 170}
    result = run("python", "-c", script, "streams", "--embedded", **options)

    assert result.returncode == 1
    assert result.stderr.startswith("Error: The results differ.")
    assert figures(result.stdout)["totals that differ"] == 1
