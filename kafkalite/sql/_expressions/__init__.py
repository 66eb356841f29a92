"""Checks the types in expressions, and turns them into Python source.

Read `program` first, then `compiler`, which hands its work to `operators`, `conversions` and
`calls`.
"""

from kafkalite.sql._expressions.compiler import AggregateCall, Compiler, Scope
from kafkalite.sql._expressions.program import Code, Program, explain

__all__ = ["AggregateCall", "Code", "Compiler", "Program", "Scope", "explain"]
