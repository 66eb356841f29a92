"""The pytest plugin. Every run imports it, so it imports nothing more until a fixture is used.

For the same reason it uses nothing that pytest 6.2, or the pluggy of that time, lacks.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from kafkalite.streams import TestDriver
    from kafkalite.testing import Cluster

# An attribute of a test's item: for each fixture's name, a way to get its recent events.
_REPORTERS = "_kafkalite_reporters"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("kafkalite").addoption(
        "--kafka-processes",
        action="store_true",
        help="run the Kafka fixtures as processes on a real ZooKeeper, unless a marker says not to",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "kafka(brokers=, processes=, kraft=, secure=, settings=, services=): "
        "configure the Kafka fixtures",
    )


@pytest.fixture
def kafka(request: pytest.FixtureRequest) -> Iterator[Cluster]:
    """One broker that is this test's own. A new one is as quick as cleaning a used one."""
    yield from _run_cluster(request, brokers=1)


@pytest.fixture
def kafka_cluster(request: pytest.FixtureRequest) -> Iterator[Cluster]:
    """Three brokers that are this test's own."""
    yield from _run_cluster(request, brokers=3)


@pytest.fixture(scope="session")
def kafka_session(pytestconfig: pytest.Config) -> Iterator[Cluster]:
    """One broker for all tests, and for fixtures of any scope. Nothing is reset between tests."""
    from kafkalite.testing import Cluster

    with Cluster(1, processes=pytestconfig.getoption("--kafka-processes")) as cluster:
        yield cluster


@pytest.fixture
def streams_driver() -> type[TestDriver]:
    """Call it with a kafkalite.streams.App, to run that with no broker and control its time."""
    from kafkalite.streams import TestDriver

    return TestDriver


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    if shared := getattr(item, "funcargs", {}).get("kafka_session"):
        vars(item).setdefault(_REPORTERS, {})["kafka_session"] = shared._timeline.report
    if hasattr(item, _REPORTERS):  # A fixture may have configured logging since ours began.
        from kafkalite.local.embedded.logs import restore_loggers

        restore_loggers()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    outcome = yield
    if outcome.excinfo or not hasattr(item, _REPORTERS):
        return
    report = outcome.get_result()
    for name, reporter in getattr(item, _REPORTERS).items() if report.failed else ():
        report.sections.append((name, reporter()))
    if report.when == "teardown":
        delattr(item, _REPORTERS)


def _options(request: pytest.FixtureRequest, *, brokers: int) -> dict[str, Any]:
    """Markers nearer to the test win, setting by setting."""
    options = {"brokers": brokers, "processes": request.config.getoption("--kafka-processes")}
    settings: dict[str, Any] = {}
    for marker in reversed(list(request.node.iter_markers("kafka"))):
        if marker.args:
            raise TypeError(
                "The kafka marker takes only keywords: "
                "brokers, processes, kraft, secure, settings, services."
            )
        options |= marker.kwargs
        settings |= marker.kwargs.get("settings") or {}
    return options | {"settings": settings}


def _run_cluster(request: pytest.FixtureRequest, *, brokers: int) -> Iterator[Cluster]:
    from kafkalite.local.embedded.logs import restore_loggers
    from kafkalite.testing import Cluster

    with Cluster(**_options(request, brokers=brokers)) as cluster:
        restore_loggers()
        reporters = vars(request.node).setdefault(_REPORTERS, {})
        reporters[request.fixturename] = cluster._timeline.report
        yield cluster
        # A failed teardown is reported only after the cluster has been removed.
        events = cluster._timeline.report()
        reporters[request.fixturename] = lambda: events
