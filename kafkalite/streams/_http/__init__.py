"""A worker's HTTP server: queries of state, health checks and metrics.

`server` has the routes. `gathering` finds the workers that hold a query's partitions.
"""
