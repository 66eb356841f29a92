"""All that is particular to a real ZooKeeper.

`client` implements `kafkalite.store`'s interface on it, and `server` launches one. `connect_string`
and `access` hold what a client needs to reach it: the address, and a login or TLS.
"""
