"""Finds the source of each column that a query names."""

from collections.abc import Iterable, Mapping

from kafkalite.sql._catalogue.sources import WINDOW_BOUNDS, Source, find_source
from kafkalite.sql._errors import Position, SqlError, did_you_mean, listed
from kafkalite.sql._functions import Functions
from kafkalite.sql._syntax.expressions import (
    Between,
    Call,
    Column,
    Comparison,
    Expression,
    In,
    Lambda,
    Literal,
    children,
    map_children,
    walk,
)
from kafkalite.sql._syntax.statements import Item, Select
from kafkalite.sql._syntax.text import quote_name
from kafkalite.system.java.times import parse_timestamp

MAX_SOURCES = 32
_TIME_COLUMNS = {"ROWTIME", *WINDOW_BOUNDS}


class Names:
    """After `resolve`, a column's `source` is the name of its stream or table, never an alias.

    So `o.id` and `id` become equal, and can be compared. A name that no source has is left alone:
    it may be a lambda's parameter, or one that a join or a window adds.
    """

    def __init__(self, query: Select, sources: Mapping[str, Source], functions: Functions) -> None:
        self._functions = functions
        self._given_names = {item.alias for item in query.items if isinstance(item, Item)}
        self._by_alias: dict[str, Source] = {}
        self._aliases: dict[str, str] = {}
        for relation in (query.relation, *(join.relation for join in query.joins)):
            source = find_source(sources, relation.name)
            if source.name in self._aliases:
                raise SqlError(
                    f"The {source} cannot be joined to itself. Declare a second one on its topic.",
                    relation.at,
                )
            if relation.alias in self._by_alias:
                raise SqlError(f"Two sources are called {quote_name(relation.alias)}.", relation.at)
            if len(self._aliases) == MAX_SOURCES:
                raise SqlError(f"A query may join {MAX_SOURCES} sources at most.", relation.at)
            self._by_alias[relation.alias] = source
            self._aliases[source.name] = relation.alias
        self.sources = list(self._by_alias.values())

    def source(self, alias: str, at: Position | None) -> Source:
        if alias not in self._by_alias:
            known = listed(map(quote_name, self._by_alias))
            raise SqlError(f"This query has no source {quote_name(alias)}, only {known}.", at)
        return self._by_alias[alias]

    def holders(self, column: str) -> list[Source]:
        return [source for source in self.sources if column in source.types]

    def resolve(self, node: Expression, parameters: frozenset[str] = frozenset()) -> Expression:
        match node:
            case Column(name, None) if name in parameters:
                return node
            case Column():
                return self._column(node)
            case Lambda():
                parameters |= set(node.parameters)
            case Call(name) if self._functions.kind(name) is None:
                hint = did_you_mean(name, self._functions.names())
                raise SqlError(f"There is no function {name}.{hint}", node.at)
            case Call(name, (unit, *others)) if self._functions.takes_unit(name):
                resolved = (self.resolve(argument, parameters) for argument in others)
                return Call(name, (unit, *resolved), at=node.at)
        return _with_times(map_children(node, lambda child: self.resolve(child, parameters)))

    def prefixed(self, column: Column) -> str:
        """`O_ID` for `o.id`, as columns are named where a join has several of one name."""
        return f"{self._aliases[column.source]}_{column.name}" if column.source else column.name

    def unknown(self, column: Column, others: Iterable[str] = ()) -> SqlError:
        known = [name for source in self.sources for name in source.types]
        hint = did_you_mean(column.name, map(quote_name, (*known, *others)))
        if column.name in self._given_names:
            hint = f" {quote_name(column.name)} is named in SELECT, so repeat its expression here."
        elif not hint and column.name != column.name.upper():
            hint = " Text goes in single quotes."
        return SqlError(f"There is no column {quote_name(column.name)}.{hint}", column.at)

    def _column(self, column: Column) -> Column:
        name = quote_name(column.name)
        if column.source is not None:
            source = self.source(column.source, column.at)
            if column.name not in source.types:
                hint = did_you_mean(column.name, map(quote_name, source.types))
                raise SqlError(f"The {source} has no column {name}.{hint}", column.at)
            return Column(column.name, source.name, at=column.at)
        holders = self.holders(column.name)
        if len(holders) > 1:
            choices = (f"{quote_name(self._aliases[source.name])}.{name}" for source in holders)
            raise SqlError(f"{name} is ambiguous. Write {listed(choices, 'or')}.", column.at)
        return Column(column.name, holders[0].name, at=column.at) if holders else column


def _with_times(node: Expression) -> Expression:
    """ROWTIME and a window's bounds are numbers, but may be compared with a time written out."""
    if not isinstance(node, Comparison | Between | In) or not any(
        isinstance(child, Column) and child.name in _TIME_COLUMNS for child in children(node)
    ):
        return node

    def as_number(child: Expression) -> Expression:
        if not (isinstance(child, Literal) and isinstance(child.value, str)):
            return child
        try:
            return Literal(parse_timestamp(child.value), at=child.at)
        except ValueError as error:
            raise SqlError(f"This is not a time: {error}.", child.at) from None

    return map_children(node, as_number)


def columns_in(*expressions: Expression | None) -> list[Column]:
    """The columns of sources in resolved expressions, each once."""
    nodes = (node for each in expressions if each is not None for node in walk(each))
    return list(dict.fromkeys(node for node in nodes if isinstance(node, Column) and node.source))


class NameMaker:
    """Names for columns that have none: `KSQL_COL_0`, or `CITY` for `address->city`."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self._taken = {name for source in sources for name in source.types}
        self._next: dict[str, int] = {}

    def make(self, stem: str = "KSQL_COL") -> str:
        while True:
            number = self._next[stem] = self._next.get(stem, -1) + 1
            name = f"{stem}_{number}" if number or stem == "KSQL_COL" else stem
            if name not in self._taken:
                self._taken.add(name)
                return name
