"""Serving a connection: its login, and then each request by the handler of its API."""
