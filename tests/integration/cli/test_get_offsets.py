import pytest


@pytest.mark.parametrize(
    ("flags", "printed"),
    [
        ("--topic {t}", ["0:4", "1:4", "2:4"]),
        ("--topic {t} --partitions 0,2 --time -2", ["0:0", "2:0"]),
        ("--topic-partitions {t}:1-3 --time 0", ["1:0", "2:0"]),
        ("--topic {t} --time 99999999999999", []),
    ],
)
def test_offsets_are_listed(shell, filled, flags, printed):
    lines = shell.lines(f"kl-get-offsets {flags.format(t=filled)}")
    assert lines == [f"{filled}:{end}" for end in printed]


def test_json(shell, filled):
    listed = shell.json(f"kl-get-offsets --topic-partitions {filled}:1")
    assert listed == [{"topic": filled, "partition": 1, "offset": 4}]


def test_matching_nothing_is_an_error(shell, topic):
    assert "No partition matches" in shell.refusal(f"kl-get-offsets --topic {topic}")
