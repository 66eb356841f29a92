"""The SQL server. `service` puts its parts together, and `routes` is its HTTP API.

`commands` keeps the catalogue in a topic, and `persistent` runs the queries that are in it. `push`
(on `transient`), `printing` and `pull` (with `lookups` and `freshness`) answer with rows, which
`replies` lays out. `scripts` runs the other statements, with `inserts` and `descriptions`.
"""
