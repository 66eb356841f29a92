"""Asking both brokers something that they are known to answer differently."""

from kafkalite.protocol.messages import describe_configs as reading
from kafkalite.protocol.messages import list_offsets as listing

TOPIC, BROKER, LOGGER = reading.ResourceType


def differs(script, api, request, to=1, version=None):
    script.call(api, request, to, api.versions[-1] if version is None else version)
    return script.pair.take_differences()


def codes(kafkas, ours):
    return [("error_code", kafkas, ours)]


def list_offset(log, time, epoch=-1):
    wanted = [listing.ListOffsetsPartition(0, epoch, time)]
    return listing.ListOffsetsRequest(topics=[listing.ListOffsetsTopic(log, wanted)])
