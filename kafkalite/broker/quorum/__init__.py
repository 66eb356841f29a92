"""KRaft mode: the process that runs a Raft node, with or without a broker beside it.

Raft and the store on it are in `kafkalite.store.raft`, and have no I/O. Here `voter` drives them,
with `storage` for the disk, and `links` and `listener` for the network. `formatting` prepares the
directories, and `roles` starts and stops what `process.roles` names.

Kafka calls these nodes controllers. But the controller that chooses partitions' leaders is still
an elected broker, as it is with ZooKeeper, so the code says "voter".
"""
