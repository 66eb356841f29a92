# ruff: noqa: F401
from tests.compat.ecosystem.registry import test_confluent
from tests.integration.registry import test_compacted, test_rest, test_serializers
from tests.support.command_fixtures import shell
from tests.support.registry import registry, registry_url
