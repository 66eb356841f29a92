"""kl-streams, on Apache Kafka."""

from tests.compat.streams import test_command  # noqa: F401
