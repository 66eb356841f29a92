"""The `consumer` group protocol (KIP-848), in which the coordinator assigns the partitions.

Read `group`, `reconciling`, `heartbeats` and `assignors`, then `storing` and `records` for what is
stored. `classic_members` serves those that still speak the classic protocol, and `patterns` finds
the topics of a regular expression.
"""
