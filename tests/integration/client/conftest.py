from tests.support.client_fixtures import admin, name, partitions, topic  # noqa: F401
