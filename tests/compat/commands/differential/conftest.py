import contextlib
import uuid

import pytest

pytest.register_assert_rewrite("tests.support.kafka_tools.comparison")

from tests.support.kafka_tools.comparison import Comparison  # noqa: E402
from tests.support.kafka_tools.tools import KafkaTools  # noqa: E402


@pytest.fixture(scope="package")
def kafka_tools():
    with contextlib.closing(KafkaTools()) as tools:
        yield tools


@pytest.fixture(params=["kafka_bootstrap", "bootstrap"], ids=["on-kafka", "on-kafkalite"])
def tools(request, kafka_tools):
    name = f"t{uuid.uuid4().hex[:8]}"
    tools = Comparison(kafka_tools, request.getfixturevalue(request.param), name)
    yield tools
    tools.prepare("kl-topics --delete --if-exists --topic NAME.*")


@pytest.fixture
def twins(tools):
    tools.prepare("kl-topics --create --topic TWIN --partitions 1")
    return tools


@pytest.fixture
def filled(tools):
    """Topic NAME has three partitions, with four records in each."""
    tools.prepare("kl-topics --create --topic NAME --partitions 3")
    tools.prepare("kl-console-producer --topic NAME", b"".join(b"%d\n" % n for n in range(12)))
    return tools
