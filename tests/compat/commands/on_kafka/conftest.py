"""Runs tests of the quick suite again, with Apache Kafka behind their `bootstrap`.

A module here imports the quick suite's test modules, and the fixtures that they share.
"""

import types

import pytest

_OUR_BROKERS = {"make_cluster", "shared_cluster"}


@pytest.fixture(scope="session")
def bootstrap(kafka_bootstrap):
    return kafka_bootstrap


class _Borrowed(pytest.Module):
    def collect(self):
        for item in super().collect():
            if "bootstrap" in item.fixturenames and _OUR_BROKERS.isdisjoint(item.fixturenames):
                yield item


def pytest_pycollect_makeitem(collector, name, obj):
    if not (isinstance(obj, types.ModuleType) and name.startswith("test_")):
        return None
    borrowed = _Borrowed.from_parent(
        collector, path=collector.path, name=name, nodeid=f"{collector.nodeid}::{name}"
    )
    borrowed.obj = obj
    return borrowed
