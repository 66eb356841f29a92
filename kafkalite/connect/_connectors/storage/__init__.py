"""The S3 and HDFS sinks, which differ only in their `Store`.

In reading order: `cuts` makes them exactly once, `writer` gathers a partition's records into files,
`survey` finds what a store already holds, and `sink` does the waiting.
"""

from kafkalite.connect._connectors.storage.hdfs import HdfsSink
from kafkalite.connect._connectors.storage.s3 import S3Sink

__all__ = ["HdfsSink", "S3Sink"]
