"""Typed state and its write-back caches, above an ordered store of bytes.

A step has one store. The first byte of a key tells its parts apart: `r` for rows, `t` for
timelines and replaced rows, `d` and `w` for deadlines, `s` for subscriptions, `v` and `x` for a
versioned table's past, and `m` for the step's own notes.
"""
