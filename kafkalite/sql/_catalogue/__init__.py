"""Streams, tables and types, and the statements that define them."""
