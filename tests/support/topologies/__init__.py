"""Seeded topologies with their inputs, as plain data that both kafkalite and Java can build."""
