"""The pytest plugin. Every run imports it, so it imports nothing more until a fixture is used."""

import contextlib
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from kafkalite.testing import Cluster

_CLUSTERS = pytest.StashKey["dict[str, Cluster]"]()

# By their configuration: a cluster, and the way to end it.
_Shared = dict[str, tuple["Cluster", contextlib.ExitStack]]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("kafkalite").addoption(
        "--kafka-processes",
        action="store_true",
        help="run the Kafka fixtures as processes on a real ZooKeeper, unless a marker says not to",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "kafka(brokers=, processes=, settings=): configure the kafka and kafka_cluster fixtures",
    )


@pytest.fixture
def kafka(request: pytest.FixtureRequest, _kafkalite_shared: _Shared) -> Iterator["Cluster"]:
    """One broker that tests share. Each starts with no topics, groups or faults."""
    from kafkalite.testing import Cluster

    options = _options(request, brokers=1)
    key = repr(sorted(options.items()))
    with contextlib.ExitStack() as ending:
        if key in _kafkalite_shared:
            cluster, its_ending = _kafkalite_shared.pop(key)
            ending.push(its_ending)
        else:
            cluster = ending.enter_context(Cluster(**options))
        with _reported(request, cluster):
            yield cluster
        if cluster._reset():
            _kafkalite_shared[key] = cluster, ending.pop_all()


@pytest.fixture
def kafka_cluster(request: pytest.FixtureRequest) -> Iterator["Cluster"]:
    """Three brokers that are this test's own."""
    from kafkalite.testing import Cluster

    with Cluster(**_options(request, brokers=3)) as cluster, _reported(request, cluster):
        yield cluster


@pytest.fixture(scope="session")
def _kafkalite_shared() -> Iterator[_Shared]:
    idle: _Shared = {}
    yield idle
    for _, ending in idle.values():
        ending.close()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    for name, cluster in item.stash.get(_CLUSTERS, {}).items() if report.failed else ():
        report.sections.append((name, cluster._timeline.report()))
    return report


def _options(request: pytest.FixtureRequest, *, brokers: int) -> dict[str, Any]:
    """Markers nearer to the test win, setting by setting."""
    options = {"brokers": brokers, "processes": request.config.getoption("--kafka-processes")}
    settings: dict[str, Any] = {}
    for marker in reversed(list(request.node.iter_markers("kafka"))):
        if marker.args:
            raise TypeError("The kafka marker takes only keywords: brokers, processes, settings.")
        options |= marker.kwargs
        settings |= marker.kwargs.get("settings") or {}
    return options | {"settings": settings}


@contextlib.contextmanager
def _reported(request: pytest.FixtureRequest, cluster: "Cluster") -> Iterator[None]:
    clusters, name = request.node.stash.setdefault(_CLUSTERS, {}), request.fixturename
    clusters[name] = cluster
    try:
        yield
    finally:
        del clusters[name]
