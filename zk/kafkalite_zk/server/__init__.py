"""Runs a real ZooKeeper server, alone or as a member of an ensemble.

Start with `launch`. `config` checks the user's file, with `tls` and `exposure` for its security.
`installation` finds Java and the jars, `fetch` gets the jars if there are none, and `probe` tells
when the server is ready.
"""

from kafkalite_zk.server.config import ServerConfig, read_config
from kafkalite_zk.server.launch import Server, exec_server, start_server

__all__ = ["Server", "ServerConfig", "exec_server", "read_config", "start_server"]
