"""Sockets, framing and broker-to-broker calls."""
