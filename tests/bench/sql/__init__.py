"""The SQL server: the jobs of `tests.bench.streams` as queries, pull queries, and its start."""
