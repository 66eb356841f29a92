"""A module for each API. None is imported here, so a command loads only those that it uses."""
