"""`MSGPACK` stands apart from the other serializers, so that only its users load its libraries."""

from typing import Any

from kafkalite.client._serializers import Serializer
from kafkalite.protocol import msgpack_values

MSGPACK: Serializer[Any] = Serializer(msgpack_values.encode, msgpack_values.decode)
