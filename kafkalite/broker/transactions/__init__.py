"""Transactions: a two-phase commit across partitions, with `__transaction_state` as its log.

Read `transaction` (the state machine, which does no I/O), `coordinator` (requests and timeouts),
then `shard`, which stores each change before it counts and finishes what has been decided.
`markers` carries a decision to the partitions, and `verification` keeps late writes out of them.
Both reach other brokers through `inter_broker`. `records` is the topic's format.
"""
