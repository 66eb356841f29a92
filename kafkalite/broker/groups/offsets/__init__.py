"""Committed offsets, for a group of any membership protocol.

Read `group` (a group's offsets, and all that is asked of its members), `committing`, `fetching`,
`cleanup`, then `records` for what is stored.
"""
