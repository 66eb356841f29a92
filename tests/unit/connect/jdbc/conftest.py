import pytest

from tests.support.databases.under_test import OnSqlite, SqliteFile


@pytest.fixture
def db(tmp_path):
    with OnSqlite(SqliteFile(tmp_path / "test.db")) as database:
        yield database
