from tests.support.dashboard_fixtures import (  # noqa: F401
    dashboard,
    full_dashboard,
    make_topic,
    platform,
    registry,
)
