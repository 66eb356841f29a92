"""How a local cluster refuses."""


class ClusterError(Exception):
    """The message is one line, with the cause and the remedy."""
