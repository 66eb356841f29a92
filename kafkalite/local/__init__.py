"""Starts and stops brokers, and whole clusters, on this machine."""
