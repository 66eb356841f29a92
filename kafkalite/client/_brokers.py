"""Questions for one broker at a time, as a monitor asks them."""

from collections.abc import Iterable

from kafkalite.client._admin.groups import read_classic_group, read_consumer_group
from kafkalite.client._admin.results import BrokerInfo, GroupInfo
from kafkalite.client._cluster import Cluster, metadata_request
from kafkalite.client._errors import check
from kafkalite.client._security import Security
from kafkalite.net.connection import Connection
from kafkalite.net.network import Address
from kafkalite.protocol.api import Api, Request, Response
from kafkalite.protocol.messages.consumer_group_describe import (
    CONSUMER_GROUP_DESCRIBE,
    ConsumerGroupDescribeRequest,
)
from kafkalite.protocol.messages.describe_groups import DESCRIBE_GROUPS, DescribeGroupsRequest
from kafkalite.protocol.messages.list_groups import LIST_GROUPS, ListGroupsRequest
from kafkalite.protocol.messages.metadata import METADATA, MetadataResponse


class Brokers:
    """Where `Admin` hides a failure by trying elsewhere, this asks once and raises `KafkaError`.

    `timeout` limits the search for any broker. Limit the other calls with a cancel scope.
    """

    def __init__(
        self,
        bootstrap: str | Iterable[str],
        *,
        client_id: str,
        timeout: float,
        security: Security | None = None,
    ) -> None:
        self._cluster = Cluster(bootstrap, client_id, timeout, None, security)
        self._security = security

    def close(self) -> None:
        self._cluster.close()

    async def call(
        self, address: Address, api: Api[Request, Response], request: Request
    ) -> Response:
        return await self._cluster.pool.call(address, api, request)

    async def metadata(
        self, address: Address | None = None, topics: Iterable[str] | None = None
    ) -> MetadataResponse:
        """By default from whichever broker answers, and about every topic."""
        if address is None:
            return await self._cluster.metadata(topics)
        response = await self.call(address, METADATA, metadata_request(topics))
        if response.brokers:
            self._cluster.brokers = {b.node_id: Address(b.host, b.port) for b in response.brokers}
        return response

    async def describe_groups(self, coordinator: BrokerInfo) -> list[GroupInfo]:
        """The groups that one broker coordinates."""
        address = Address(coordinator.host, coordinator.port)
        listed = await self.call(address, LIST_GROUPS, ListGroupsRequest())
        check(listed.error_code, "list groups")
        newer = [g.group_id for g in listed.groups if g.group_type.lower() == "consumer"]
        classic = [g.group_id for g in listed.groups if g.group_type.lower() != "consumer"]
        groups: list[GroupInfo] = []
        if classic:
            found = await self.call(address, DESCRIBE_GROUPS, DescribeGroupsRequest(classic))
            groups += (read_classic_group(g, coordinator) for g in found.groups if not g.error_code)
        if newer:
            request = ConsumerGroupDescribeRequest(newer)
            others = (await self.call(address, CONSUMER_GROUP_DESCRIBE, request)).groups
            groups += (read_consumer_group(g, coordinator) for g in others if not g.error_code)
        return [group for group in groups if group.state != "Dead"]

    async def connect(self, address: Address) -> Connection:
        """A logged-in connection for calls between brokers. Raises `OSError` or `ApiError`."""
        socket = await self._cluster.environment.network.connect(address)
        if self._security:
            return await self._security._credentials.present(socket)
        return Connection(socket)
