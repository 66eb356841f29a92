# ruff: noqa: F401
from tests.integration.client import (
    test_admin,
    test_admin_changes,
    test_blocking,
    test_connecting,
    test_consumer,
    test_groups,
    test_mixed_groups,
    test_producer,
    test_topic_names,
    test_transactions,
)
from tests.integration.docs import test_service
from tests.support.client_fixtures import admin, name, partitions, topic
