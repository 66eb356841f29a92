"""The errors of a local cluster."""


class ClusterError(Exception):
    """The message is one line, with the cause and the remedy."""


class NotRetiredError(ClusterError):
    """A broker that is to be removed still holds replicas."""
