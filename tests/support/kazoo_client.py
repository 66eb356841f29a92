"""kazoo's own client, which stands for another program that uses the same ZooKeeper."""

from contextlib import closing, contextmanager

from kazoo.client import KazooClient


@contextmanager
def kazoo_client(address):
    with closing(KazooClient(address)) as client:
        client.start(timeout=30)
        try:
            yield client
        finally:
            client.stop()
