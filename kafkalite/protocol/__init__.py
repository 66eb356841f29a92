"""Kafka's wire protocol and record format, with no I/O.

Each API has a module of its own, such as `produce` or `fetch`. None is imported here, so that a
command pays at start-up only for the messages it uses.
"""
