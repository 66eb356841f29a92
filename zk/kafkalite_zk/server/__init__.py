"""Runs a real ZooKeeper server, alone or as a member of an ensemble."""

from kafkalite_zk.server.config import ServerConfig, read_config
from kafkalite_zk.server.launch import Server, exec_server, start_server

__all__ = ["Server", "ServerConfig", "exec_server", "read_config", "start_server"]
