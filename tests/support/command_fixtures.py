"""Fixtures of the commands' tests, which run on kafkalite and on Apache Kafka."""

import pytest

from tests.support.in_process import Shell


@pytest.fixture
def shell(bootstrap):
    return Shell(bootstrap)


@pytest.fixture
def filled(shell, topic):
    """A topic of three partitions, with four records in each."""
    shell.run(f"kl-topics --create --topic {topic} --partitions 3")
    shell.run(f"kl-console-producer --topic {topic}", "".join(f"{n}\n" for n in range(12)))
    return topic
