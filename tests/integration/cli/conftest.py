from tests.support.command_fixtures import filled, shell  # noqa: F401
