"""Streams, tables and their groups. Each method adds steps to the application's graph."""
