"""The `Store` on a real ZooKeeper. Only this folder imports kazoo."""
