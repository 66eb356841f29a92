import pytest

from tests.support.databases.under_test import OnMariaDb, OnPostgres


@pytest.fixture
def pg(postgres):
    with OnPostgres(postgres) as database:
        yield database


@pytest.fixture
def maria(mariadb):
    with OnMariaDb(mariadb) as database:
        yield database


@pytest.fixture(params=["pg", "maria"])
def db(request):
    return request.getfixturevalue(request.param)
