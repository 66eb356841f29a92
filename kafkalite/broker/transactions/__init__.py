"""Transactions: a two-phase commit across partitions, with `__transaction_state` as its log.

`transaction` is the state machine, and does no I/O. `shard` stores each change before it counts,
and finishes what has been decided. `markers` carries a decision to the partitions, `verification`
keeps late writes out of them, and `channel` is how both reach other brokers. `records` is the
topic's format.
"""
