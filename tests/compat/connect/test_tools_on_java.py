# ruff: noqa: F401
"""kl-connect and SQL, with a Java worker in place of ours."""

import pytest

from tests.integration.connect.test_tools import (
    test_a_connector_from_creation_to_deletion,
    test_a_failure_shows_its_cause_and_no_password,
    test_nothing_is_made_if_one_file_is_wrong,
    test_sql_makes_connectors_and_keeps_no_password,
)
from tests.support.connect_tools import shell
from tests.support.ecosystem.connect.java_process import JavaProcess


@pytest.fixture(scope="module")
def worker(bootstrap, tmp_path_factory):
    with JavaProcess(bootstrap, tmp_path_factory.mktemp("java")) as process:
        yield process
