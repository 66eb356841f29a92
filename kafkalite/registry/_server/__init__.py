"""The registry's rules. In reading order: `state`, `request`, `registering`, `deleting` and `api`.

A request gives a reply, and the records that would make it true. Storing them is left to others.
"""
