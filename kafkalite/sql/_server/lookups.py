"""Plans of pull queries by key, kept for others that differ only in the key.

An application sends such a query over and over, and to parse and plan it takes longer than all the
rest of the request.
"""

import dataclasses
from typing import NamedTuple

from kafkalite.sql._engine import Engine
from kafkalite.sql._planning.pull import PullQuery
from kafkalite.sql._settings import TABLE_SCANS
from kafkalite.sql._syntax.expressions import Column, Comparison, Literal, Logical
from kafkalite.sql._syntax.statements import Select
from kafkalite.sql._syntax.tokens import Token, scan
from kafkalite.sql._types import SqlType

_MAX_PLANS = 256
_MAX_CHARACTERS = 2000
_BOUNDS = {"INTEGER": 2**31, "BIGINT": 2**63}

Shape = tuple[str | None, ...]  # a statement's tokens, with None for each literal that follows =


class _Plan(NamedTuple):
    query: PullQuery  # with no WHERE
    places: list[int]  # for each key column, which of the literals is its value


class KeyLookups:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._plans: dict[Shape, _Plan] = {}
        self._applied = -1

    def find(self, text: str) -> PullQuery | None:
        if self._applied != self._engine.catalogue.applied:
            self._applied, self._plans = self._engine.catalogue.applied, {}
        if not self._plans or len(text) > _MAX_CHARACTERS:
            return None
        shape, literals = _take_apart(text)
        if not (plan := self._plans.get(shape)):
            return None
        columns = zip(plan.places, plan.query.table.keys, strict=True)
        key = tuple(_value(literals[place], type) for place, (_, type) in columns)
        return None if None in key else dataclasses.replace(plan.query, keys=[key])

    def remember(self, text: str, statement: Select, query: PullQuery) -> None:
        """If its WHERE is `key = literal` for each key column, and says nothing more."""
        if (
            len(text) > _MAX_CHARACTERS
            or "${" in text
            or ";" in text.rstrip()[:-1]
            or not query.keys
        ):
            return
        shape, literals = _take_apart(text)
        starts, where = [literal.at for literal in literals], statement.where
        parts = (
            where.operands if isinstance(where, Logical) and where.operator == "AND" else [where]
        )
        places = {}
        for part in parts:
            match part:
                case Comparison("=", Column(name), Literal(at=at)) if at and at in starts:
                    if name in places:
                        return
                    places[name] = starts.index(at)
                case _:
                    return
        names = [name for name, _ in query.table.keys]
        if places.keys() == set(names) and len(literals) == len(names) and shape not in self._plans:
            whole = dataclasses.replace(statement, where=None)
            planned = self._engine.select(whole, {TABLE_SCANS: True})
            if isinstance(planned, PullQuery):
                if len(self._plans) >= _MAX_PLANS:
                    del self._plans[next(iter(self._plans))]
                self._plans[shape] = _Plan(planned, [places[name] for name in names])


def _take_apart(text: str) -> tuple[Shape, list[Token]]:
    shape: list[str | None] = [""]
    literals = []
    for token in scan(text):
        if token.kind in ("text", "number") and shape[-1] == "=":
            shape.append(None)
            literals.append(token)
        elif token.kind != "space":
            shape.append(token.written)
    return tuple(shape), literals


def _value(literal: Token, type: SqlType) -> str | int | None:
    """None for one that the planner must convert, or refuse."""
    written = literal.written
    if literal.kind == "text":
        return literal.value if type.name == "STRING" and "${" not in written else None
    is_whole = written.isdecimal() and len(written) < 20
    return int(written) if is_whole and int(written) < _BOUNDS.get(type.name, 0) else None
