"""A `Store` that a Raft quorum keeps, in place of ZooKeeper.

Raft itself has no I/O, and follows Ongaro's dissertation. Read `messages`, `log`, `node` (elections
and following) and `leader` (replication, reads, handing over and changes of members).

On it stand `state` (the tree and the sessions, which every node builds from the log) and `service`
(the leader's answers to sessions). `link` is a session's client, and `wire` what the two say.
`journal` is the format on disk. `kafkalite.broker.quorum` gives all this a disk and a network.
"""
