"""Kafka Connect: kafkalite's worker beside a warm Java worker, or beside a plain bulk copy.

`workers` runs one worker, `stage` has the broker and the rounds, and each module in `rows` has the
scenarios of one connector.
"""
