from tests.support.dashboard_fixtures import dashboard, make_topic  # noqa: F401
