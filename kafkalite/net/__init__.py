"""Sockets, framing, TLS, a client's login, broker-to-broker calls and a small HTTP server."""
