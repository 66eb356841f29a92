# ruff: noqa: F401
from tests.integration.docs import test_sql_guide
