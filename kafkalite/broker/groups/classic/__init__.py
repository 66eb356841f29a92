"""Kafka's classic group protocol, in which one member assigns the partitions for all.

Read `group`, `joining`, `rebalance`, `syncing`, `sessions`, then `records` for what is stored.
"""
