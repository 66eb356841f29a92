"""A Quix Streams application that adds up each meter's readings by the minute.

Arguments: BOOTSTRAP STATE_DIRECTORY PROCESSING_GUARANTEE
"""

import sys
from datetime import timedelta

from quixstreams import Application
from quixstreams.dataframe.windows import Count, Sum

bootstrap, state_directory, guarantee = sys.argv[1:]
app = Application(
    broker_address=bootstrap,
    consumer_group="meter",
    auto_offset_reset="earliest",
    state_dir=state_directory,
    processing_guarantee=guarantee,
    commit_interval=0.5,
    consumer_extra_config={"enable.metrics.push": False, "session.timeout.ms": 6000},
    producer_extra_config={"enable.metrics.push": False},
)
(
    app.dataframe(app.topic("readings"))
    .tumbling_window(timedelta(minutes=1))
    .agg(total=Sum("watts"), count=Count())
    .final()
    .to_topic(app.topic("minutes"))
)
app.run()
