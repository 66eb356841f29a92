import pytest

from tests.support.databases.postgres import running_postgres


@pytest.fixture(scope="session")
def postgres_server(tmp_path_factory):
    with running_postgres(tmp_path_factory.mktemp("postgres") / "postgres.log") as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    """An empty database, with a superuser's login."""
    with postgres_server.new_database() as database:
        yield database
