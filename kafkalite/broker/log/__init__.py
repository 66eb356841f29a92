"""Partitions on disk: segments, indexes, leader epochs and producer state."""
