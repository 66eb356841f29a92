import subprocess
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "deploy/prepare-host"


def test_its_secrets_are_private_and_cannot_be_committed(tmp_path):
    def output(*command):
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    output("git", "init")
    output(SCRIPT, "cluster", "1", "kafka1.example.com")
    made = list((tmp_path / "cluster").rglob("*"))
    assert tmp_path / "cluster/ca.key" in made
    assert [path for path in made if path.stat().st_mode & 0o077] == []
    assert output("git", "status", "--porcelain") == ""
