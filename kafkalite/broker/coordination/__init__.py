"""What the group and transaction coordinators share.

Each keeps its state in a compacted, replicated topic. An id hashes to one of its partitions, and
whichever broker leads that partition replays it and coordinates that id. So a coordinator fails
over just as any leader does. The state of one partition is called a shard, as in Kafka.

Read `placement` (which partition holds an id), `shards` (loading, unloading and appending), then
`replay` (reading a partition back), which uses `pending` and `records`.
"""
