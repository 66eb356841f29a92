"""Revenue for each customer and minute: the application of `kl-demo streams` and of the guide."""

from kafkalite.streams import App, Tumbling

app = App("revenue")
customers = app.table("customers")
(
    app.stream("orders")
    .select_key(lambda _, order: order["customer"])
    .join(customers, lambda order, customer: order["cents"] * (100 - customer["discount"]) // 100)
    .group_by_key()
    .windowed_by(Tumbling(60, grace=5), retention=3600)
    .reduce(lambda total, cents: total + cents, name="revenue")
    .to("revenue")
)
