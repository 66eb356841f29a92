from tests.support.registry import registry, registry_url  # noqa: F401
