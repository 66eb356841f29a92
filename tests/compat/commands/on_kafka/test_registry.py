# ruff: noqa: F401
from tests.integration.registry import test_compacted, test_confluent, test_rest, test_serializers
from tests.support.registry import registry, registry_url
