"""The jobs on Quix Streams, which runs in an environment of its own."""

import sys

from quixstreams import Application
from quixstreams.dataframe.windows import Count

commit_every, kind, window_ms, name, bootstrap, state = sys.argv[1:]
print(name, flush=True)
input()

app = Application(
    broker_address=bootstrap,
    consumer_group=name,
    auto_offset_reset="earliest",
    state_dir=state,
    processing_guarantee="exactly-once",
    commit_every=int(commit_every),
    commit_interval=3600,
    consumer_poll_timeout=0.1,
    loglevel="WARNING",
    consumer_extra_config={
        "enable.metrics.push": False,
        "fetch.queue.backoff.ms": 10,  # librdkafka pauses this long whenever its queue is full
        "fetch.wait.max.ms": 50,  # Each question about offsets waits behind a fetch.
    },
    producer_extra_config={"enable.metrics.push": False},
)
orders = app.dataframe(app.topic(f"{name}-orders"))
if kind == "filter":
    results = orders.filter(lambda order: order["cents"] >= 100).apply(
        lambda order: {"id": order["id"], "total": order["cents"] * order["quantity"]}
    )
elif kind == "count":
    counts = orders.tumbling_window(int(window_ms)).agg(count=Count())
    # It has no cache to merge updates in. Where windows close, final results cost it less.
    results = (counts.final() if int(window_ms) <= 1000 else counts.current()).apply(
        lambda window: {"start": window["start"], "count": window["count"]}
    )
else:
    results = orders.join_asof(
        app.dataframe(app.topic(f"{name}-customers")),
        on_merge=lambda order, customer: {
            "id": order["id"],
            "name": customer["name"],
            "cents": order["cents"],
        },
    )
results.to_topic(app.topic(f"{name}-results"))
app.run()
