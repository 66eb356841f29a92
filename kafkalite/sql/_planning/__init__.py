"""Turns a SELECT into steps of `kafkalite.streams`, with generated functions in them.

Start at `planner`. It passes `Rows` through `reading`, `joins`, `grouping` and `selecting`, each of
which checks its clause and adds its steps. `plans` wires the steps up, and `pull` reads what they
store.
"""
