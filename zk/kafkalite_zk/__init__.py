"""ZooKeeper for kafkalite: the Store interface, its implementations, and a server launcher."""
