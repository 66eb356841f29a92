"""What the controller and the brokers know in common: the cluster, its znodes and its settings.

Start with `model`, whose `PartitionState` is the heart of Kafka's replication. `znodes` stores it
in ZooKeeper, the calls in `control` carry it to the brokers, and each keeps it in its `cache`.

For settings, `config_keys` defines every one, `settings` finds the value in force, and `validation`
checks a new value.
"""
