"""Consumer groups: Kafka's classic protocol, and the offsets that groups commit.

The protocol is synchronous and does no I/O. Read it in this order: `step`, `group`, `joining`,
`rebalance`, `syncing`, `sessions`, `offsets`, `cleanup`. `coordinator` and `shard` drive it,
`journal` and `replay` write and read `__consumer_offsets`, and `records` is that topic's format.
"""
