"""A live view of a cluster, in a browser (`server.serve`) or a terminal (`terminal.watch`)."""
