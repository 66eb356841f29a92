from tests.support.clusters import processes_in
from tests.support.commands import run


def test_the_report_agrees_after_both_kills(tmp_path):
    shown = run("kl-demo", "pipeline", env={"TMPDIR": str(tmp_path)}, timeout_s=170).stdout
    assert "kill -9" in shown
    assert "Kill broker" in shown
    assert shown.endswith("The report agrees with the source.\n")
    assert processes_in(tmp_path) == []
    assert list(tmp_path.glob("kl-demo-*")) == []
