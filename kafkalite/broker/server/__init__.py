"""Serves a connection that `network` has let in: its login, and then each request."""
