"""The client's side of ksqlDB's REST routes, for the shell and the dashboard.

It imports neither the parser nor the engine, so it works without the extra `sql`.
"""
