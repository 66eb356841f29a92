"""Kafka's wire protocol and record format, with no I/O. `messages` has a module for each API."""
