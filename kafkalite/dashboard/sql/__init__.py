"""The SQL page's side of a server that has ksqlDB's routes."""
