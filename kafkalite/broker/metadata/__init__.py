"""The model of a cluster, its layout in ZooKeeper, and the table of settings."""
