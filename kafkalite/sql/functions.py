"""Decorators that make Python code callable from SQL. See docs/sql/python-functions.md."""

from kafkalite.sql._functions.python import aggregate, scalar, table

__all__ = ["aggregate", "scalar", "table"]
