"""The `Store` in which a cluster keeps its metadata: the interface, and an embedded one."""
