"""Running one task of a connector, on a thread that the worker gives it.

`runtime` is what a worker's tasks share. `parsing` and `configured` turn a configuration into
objects. `runner` makes a `source` or a `sink` task, whose records pass through a `pipeline`.
"""
