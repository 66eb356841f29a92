"""A whole cluster in one process, with no Java: a thread for each broker and one for the store."""
