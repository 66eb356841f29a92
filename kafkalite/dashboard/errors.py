"""How the dashboard refuses."""

from kafkalite.web.errors import HttpError


class DashboardError(HttpError):
    """The page shows the message."""
