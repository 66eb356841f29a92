# ruff: noqa: F401
from tests.integration.cli import (
    test_alter_configs,
    test_configs,
    test_console,
    test_delete_records,
    test_get_offsets,
    test_groups,
    test_leader_election,
    test_perf_tests,
    test_records,
    test_topics,
    test_transactions,
)
from tests.support.command_fixtures import filled, shell
