from tests.support.command_fixtures import shell  # noqa: F401
from tests.support.registry import registry, registry_url  # noqa: F401
