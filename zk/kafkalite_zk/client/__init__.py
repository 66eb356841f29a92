"""The `Store` on a real ZooKeeper. Only this folder imports kazoo.

Start with `store`, which opens every session and keeps it connected. `connection` is one TCP
connection under it, and `messages` translates requests for kazoo. `protection` sets znodes' ACLs,
and `reader` serves tools that only look. `sockets` and `multi_read` are there for speed.
"""
