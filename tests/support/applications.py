"""A stream processing application for the dashboard to show."""

from kafkalite.client import JSON, TEXT
from kafkalite.client.blocking import Admin, Producer
from kafkalite.streams import App
from tests.support.stream_workers import ThreadedWorker


class Shop:
    """Counts each customer's orders. An order that has `fail` stops it with that message."""

    def __init__(self, bootstrap, name, directory):
        self.name, self.orders = name, f"{name}-orders"
        self._bootstrap, self._directory = bootstrap, directory
        with Admin(bootstrap) as admin:
            admin.create_topic(self.orders, partitions=2)
            admin.create_topic(f"{name}-prices")
        self.app = App(name)
        prices = self.app.global_table(f"{name}-prices")
        orders = self.app.stream(self.orders).left_join(prices, lambda order, _: order)
        orders.select_key(_customer).group_by_key().count(name="counts").to(f"{name}-counts")

    def worker(self, name="one", **options):
        return ThreadedWorker(
            self.app, self._bootstrap, state_dir=self._directory / name, **options
        )

    def order(self, count, **fields):
        with Producer(self._bootstrap, key_serializer=TEXT, value_serializer=JSON) as producer:
            for number in range(count):
                producer.send(self.orders, {"customer": str(number), **fields}, key=str(number))


def _customer(_, order):
    if "fail" in order:
        raise ValueError(order["fail"])
    return order["customer"]
