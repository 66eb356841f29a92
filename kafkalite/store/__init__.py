"""The `Store` in which a cluster keeps its metadata: the interface, and two of its three kinds.

Start with `interface`, which is all that a broker sees. `session` is the client's half of every
store, and `kafkalite_zk.client` connects it to a real ZooKeeper. `embedded` is a server in memory,
whose znodes are in `tree` or, saved to disk, `durable_tree`. `threaded` shares it between loops.
`raft` keeps the same tree on several servers.
"""
