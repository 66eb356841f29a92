import pytest

from tests.support.databases.mariadb import running_mariadb
from tests.support.databases.postgres import running_postgres
from tests.support.storage.fixtures import hdfs_server, s3_server  # noqa: F401


@pytest.fixture(scope="session")
def postgres_server(tmp_path_factory):
    with running_postgres(tmp_path_factory.mktemp("postgres") / "postgres.log") as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    """An empty database, with a superuser's login."""
    with postgres_server.new_database() as database:
        yield database


@pytest.fixture(scope="session")
def mariadb_server(tmp_path_factory):
    with running_mariadb(tmp_path_factory.mktemp("mariadb") / "mariadb.log") as server:
        yield server


@pytest.fixture
def mariadb(mariadb_server):
    """An empty database, with a superuser's login."""
    with mariadb_server.new_database() as database:
        yield database
