"""Turns lark's parse tree into the syntax tree. Each method is named after a rule."""

import dataclasses
import math
from decimal import Decimal
from typing import Any

import lark
from lark.visitors import Transformer_NonRecursive

from kafkalite.sql._errors import Position, SqlError, did_you_mean
from kafkalite.sql._syntax import expressions as e
from kafkalite.sql._syntax import statements as s

MAX_DEPTH = 100
_MAX_DIGITS = 1000
_UNITS_MS = {"MILLISECOND": 1, "SECOND": 1000, "MINUTE": 60_000}
_UNITS_MS |= {"HOUR": 3_600_000, "DAY": 86_400_000}

At = Position | None


def build(tree: lark.Tree[lark.Token]) -> Any:
    try:
        root = _Builder().transform(tree)
    except lark.exceptions.VisitError as error:
        raise error.orig_exc from None
    _check_limits(root)
    return root


def duration_ms(count: str, unit: str, at: At) -> int:
    """`count` and `unit` are as in `30 SECONDS`."""
    unit_ms = _UNITS_MS.get(unit.upper().removesuffix("S"))
    if unit_ms is None:
        hint = did_you_mean(unit, [f"{name}S" for name in _UNITS_MS])
        raise SqlError(f"{unit} is not a unit of time.{hint}", at)
    return _whole(count, at, below=2**52 // unit_ms) * unit_ms


def _whole(digits: str, at: At, below: int = 2**31) -> int:
    if not (digits.isascii() and digits.isdigit() and len(digits) < 20 and int(digits) < below):
        raise SqlError(f"Expected a whole number below {below}, but found {digits[:50]}.", at)
    return int(digits)


def _check_limits(root: e.Node) -> None:
    """Everything later recurses over the tree, so this alone must not."""
    pending: list[tuple[object, int]] = [(root, 0)]
    while pending:
        part, depth = pending.pop()
        if isinstance(part, tuple):
            pending.extend((item, depth) for item in part)
        elif isinstance(part, e.Node):
            depth += isinstance(part, e.Expression | e.TypeName)
            if depth > MAX_DEPTH:
                raise SqlError(f"Expressions and types may nest {MAX_DEPTH} deep at most.", part.at)
            pending.extend((inner, depth) for inner in vars(part).values())
            # Only now is it known whether a minus stands before it.
            value = part.value if isinstance(part, e.Literal) else None
            if isinstance(value, int) and not -(2**63) <= value < 2**63:
                raise SqlError(f"{value} does not fit in a BIGINT.", part.at)


def _at(token: lark.Token) -> Position:
    return Position(token.line or 1, token.column or 1)


def _name(token: lark.Token) -> s.Name:
    return s.Name(token.value, at=_at(token))


def _as_written(token: lark.Token) -> str:
    """Unlike other names, a topic's and a connector's key keep their case without quotes."""
    return token.value if token[0] in "'\"`" else str(token)


def _call(method: Any, _rule: str, children: list[Any], meta: Any) -> Any:
    node = method(*children)
    if isinstance(node, e.Node) and node.at is None and not meta.empty:
        return dataclasses.replace(node, at=Position(meta.line, meta.column))
    return node


@lark.v_args(wrapper=_call)
class _Builder(Transformer_NonRecursive[lark.Token, Any]):
    def _tuple(self, *parts: Any) -> tuple[Any, ...]:
        return parts

    def _words(self, *tokens: lark.Token) -> str:
        return " ".join(token.value for token in tokens)

    columns = items = joins = expressions = pair = role = _tuple
    kind = kinds = listing = action = window_kind = comparator = sign = multiplier = _words
    direction = _words

    def flag(self) -> bool:
        return True

    def count(self, number: lark.Token) -> int:
        return _whole(number, _at(number))

    def duration(self, number: lark.Token, unit: lark.Token) -> int:
        return duration_ms(number, unit.value, _at(number))

    # Statements

    def create_source(self, *parts: Any) -> s.CreateSource:
        replace, read_only, kind, if_absent, name, columns, properties = parts
        common = kind, _name(name), properties or (), bool(replace), bool(if_absent)
        return s.CreateSource(*common, columns or (), bool(read_only))

    def create_as(self, *parts: Any) -> s.CreateAs:
        replace, read_only, kind, if_absent, name, properties, query = parts
        if read_only:
            raise SqlError(f"A SOURCE {kind} is read-only, so no query can fill it.", query.at)
        common = kind, _name(name), properties or (), bool(replace), bool(if_absent)
        return s.CreateAs(*common, query)

    def insert_select(self, name: lark.Token, properties: Any, query: s.Select) -> s.InsertSelect:
        return s.InsertSelect(_name(name), properties or (), query)

    def insert_values(self, name: lark.Token, columns: Any, values: Any) -> s.InsertValues:
        return s.InsertValues(_name(name), columns or (), values or ())

    def alter(self, kind: s.Kind, name: lark.Token, *added: s.ColumnDefinition) -> s.Alter:
        return s.Alter(kind, _name(name), added)

    def drop(self, kind: s.Kind, if_exists: Any, name: lark.Token, delete: Any) -> s.Drop:
        return s.Drop(kind, _name(name), bool(if_exists), bool(delete))

    def create_type(self, if_absent: Any, name: lark.Token, type: e.TypeName) -> s.CreateType:
        return s.CreateType(_name(name), type, bool(if_absent))

    def drop_type(self, if_exists: Any, name: lark.Token) -> s.DropType:
        return s.DropType(_name(name), bool(if_exists))

    def show(self, what: str, extended: Any) -> s.Show:
        return s.Show(what, bool(extended))

    def describe(self, name: lark.Token, extended: Any) -> s.Describe:
        return s.Describe(_name(name), bool(extended))

    def describe_extended(self, name: lark.Token) -> s.Describe:
        return s.Describe(_name(name), True)

    def describe_all(self, kinds: str, extended: Any) -> s.DescribeAll:
        return s.DescribeAll("STREAM" if kinds == "STREAMS" else "TABLE", bool(extended))

    def describe_function(self, name: lark.Token) -> s.DescribeFunction:
        return s.DescribeFunction(_name(name))

    def explain(self, subject: Any) -> s.Explain:
        return s.Explain(_name(subject) if isinstance(subject, lark.Token) else subject)

    def print(self, topic: lark.Token, from_beginning: Any, interval: Any, limit: Any) -> s.Print:
        return s.Print(_as_written(topic), bool(from_beginning), interval, limit)

    def control(self, action: Any, query_id: lark.Token | None = None) -> s.Control:
        return s.Control(action, _name(query_id) if query_id else None)

    def set(self, name: lark.Token, value: lark.Token | None = None) -> s.Set:
        return s.Set(name.value, value.value if value else None)

    def define(self, name: lark.Token, value: lark.Token | None = None) -> s.Define:
        return s.Define(str(name), value.value if value else None)

    def run_script(self, path: lark.Token) -> s.RunScript:
        return s.RunScript(path.value)

    def create_connector(self, kind: Any, if_absent: Any, name: lark.Token, settings: Any) -> Any:
        return s.CreateConnector(kind, _name(name), settings, bool(if_absent))

    def drop_connector(self, if_exists: Any, name: lark.Token) -> s.DropConnector:
        return s.DropConnector(_name(name), bool(if_exists))

    def describe_connector(self, name: lark.Token) -> s.DescribeConnector:
        return s.DescribeConnector(_name(name))

    def show_connectors(self, kind: Any) -> s.ShowConnectors:
        return s.ShowConnectors(kind)

    def show_plugins(self) -> s.ShowPlugins:
        return s.ShowPlugins()

    def settings(self, *pairs: tuple[lark.Token, str]) -> tuple[tuple[str, str], ...]:
        values: dict[str, str] = {}
        for key, value in pairs:
            if _as_written(key) in values:
                raise SqlError(f"{_as_written(key)} is given twice.", _at(key))
            values[_as_written(key)] = value
        return tuple(values.items())

    def setting(self, key: lark.Token, _: lark.Token, *value: lark.Token) -> tuple[lark.Token, str]:
        return key, "".join(it.value if it.type == "TEXT" else it.lower() for it in value)

    def column_definition(self, name: lark.Token, type: Any, role: Any = None) -> Any:
        words = [token.value for token in role or ()]
        if words[:1] == ["HEADER"]:
            return s.ColumnDefinition(name.value, type, "HEADER", words[2])
        kind: Any = " ".join(words) or "VALUE"
        return s.ColumnDefinition(name.value, type, kind)

    added_column = column_definition
    properties = _tuple

    def property(self, name: lark.Token, value: e.Expression) -> s.Property:
        if not isinstance(value, e.Literal):
            raise SqlError(f"Put the value of {name.value} in single quotes.", value.at)
        return s.Property(name.value.upper(), value)

    def names(self, *names: lark.Token) -> tuple[s.Name, ...]:
        return tuple(map(_name, names))

    # Queries

    def query(self, *parts: Any) -> s.Select:
        items, relation, joins, window, where, group_by, partition_by, having, emit, limit = parts
        keys = group_by or (), partition_by or ()
        return s.Select(items, relation, joins, window, where, *keys, having, emit, limit)

    def item(self, expression: e.Expression, alias: lark.Token | None) -> s.Item:
        return s.Item(expression, alias.value if alias else None)

    def all_columns(self, source: lark.Token | None) -> s.AllColumns:
        return s.AllColumns(source.value if source else None)

    def all_fields(self, struct: e.Expression) -> s.AllFields:
        return s.AllFields(struct)

    def relation(self, name: lark.Token, alias: lark.Token | None) -> s.Relation:
        return s.Relation(_name(name), (alias or name).value)

    def join(self, kind: Any, relation: s.Relation, within: Any, on: e.Expression) -> s.Join:
        return s.Join(kind or "INNER", relation, within, on)

    def join_kind(self, kind: lark.Token, _outer: object = None) -> Any:
        return kind.value

    def within(self, *parts: Any) -> s.Within:
        *sides, grace = parts
        return s.Within(sides[0], sides[-1], grace)

    def window(self, *parts: Any) -> s.Window:
        name_is_given = isinstance(parts[0], lark.Token)
        kind, size, *options = parts[name_is_given:]
        given: dict[str, int] = {}
        for word, value in options:
            if word.value in given:
                raise SqlError(f"{word.value} is given twice.", _at(word))
            given[word.value] = value
        return s.Window(kind, size, *map(given.get, ("ADVANCE", "RETENTION", "GRACE")))

    def window_option(self, *parts: Any) -> tuple[lark.Token, int]:
        return parts[0], parts[-1]

    def emit(self, _emit: lark.Token, what: lark.Token) -> Any:
        return what.value

    # Expressions

    def any_of(self, *operands: e.Expression) -> e.Logical:
        return e.Logical("OR", operands)

    def all_of(self, *operands: e.Expression) -> e.Logical:
        return e.Logical("AND", operands)

    def negate(self, operand: e.Expression) -> e.Unary:
        return e.Unary("NOT", operand)

    def comparison(self, left: e.Expression, operator: str, right: e.Expression) -> e.Comparison:
        return e.Comparison(operator.replace("!=", "<>"), left, right)

    def distinct(self, left: e.Expression, negated: Any, right: e.Expression) -> e.Comparison:
        return e.Comparison(f"IS {'NOT ' if negated else ''}DISTINCT FROM", left, right)

    def is_null(self, operand: e.Expression, negated: Any) -> e.IsNull:
        return e.IsNull(operand, bool(negated))

    def between(self, operand: e.Expression, negated: Any, low: Any, high: Any) -> e.Between:
        return e.Between(operand, low, high, bool(negated))

    def among(self, operand: e.Expression, negated: Any, choices: Any) -> e.In:
        return e.In(operand, choices, bool(negated))

    def like(self, operand: e.Expression, negated: Any, pattern: Any, escape: Any) -> e.Like:
        if escape and len(escape.value) != 1:
            raise SqlError("ESCAPE takes a single character.", _at(escape))
        return e.Like(operand, pattern, escape.value if escape else None, bool(negated))

    def concatenation(self, *parts: e.Expression) -> e.Call:
        return e.Call("CONCAT", parts)

    def arithmetic(self, left: e.Expression, operator: str, right: e.Expression) -> e.Arithmetic:
        return e.Arithmetic(operator, left, right)

    def signed(self, sign: str, operand: e.Expression) -> e.Expression:
        value = operand.value if isinstance(operand, e.Literal) else None
        if sign == "-" and isinstance(value, Decimal):
            # The operator would round it to the precision of the thread's context.
            return e.Literal(value.copy_negate() if value else value)
        if sign == "-" and isinstance(value, int | float) and not isinstance(value, bool):
            return e.Literal(-value)
        return e.Unary(sign, operand)

    def number(self, token: lark.Token) -> e.Literal:
        if len(token) > _MAX_DIGITS:
            raise SqlError(f"A number may have {_MAX_DIGITS} digits at most.", _at(token))
        if "E" not in token.value:
            return e.Literal(Decimal(token.value) if "." in token else int(token))
        if math.isinf(float(token)):
            raise SqlError(f"{token} does not fit in a DOUBLE.", _at(token))
        return e.Literal(float(token))

    def string(self, token: lark.Token) -> e.Literal:
        return e.Literal(token.value)

    def constant(self, token: lark.Token) -> e.Literal:
        return e.Literal({"TRUE": True, "FALSE": False, "NULL": None}[token.value])

    def column(self, first: lark.Token, second: lark.Token | None) -> e.Column:
        return e.Column(second.value, first.value) if second else e.Column(first.value)

    def call(self, name: lark.Token, *arguments: e.Expression) -> e.Call:
        return e.Call(name.value.upper(), arguments)

    def function(self, *parts: Any) -> e.Lambda:
        names: list[str] = []
        for part in parts[:-1]:
            column = e.Column(part.value) if isinstance(part, lark.Token) else part
            if not isinstance(column, e.Column) or column.source or column.name in names:
                raise SqlError("A lambda's parameters must be different plain names.", column.at)
            names.append(column.name)
        return e.Lambda(tuple(names), parts[-1])

    def cast(self, operand: e.Expression, type: e.TypeName) -> e.Cast:
        return e.Cast(operand, type)

    def case(self, operand: e.Expression | None, *parts: Any) -> e.Case:
        return e.Case(operand, parts[:-1], parts[-1])

    def make_array(self, items: Any) -> e.MakeArray:
        return e.MakeArray(items or ())

    def make_map(self, *entries: Any) -> e.MakeMap:
        return e.MakeMap(entries)

    def make_struct(self, *fields: Any) -> e.MakeStruct:
        return e.MakeStruct(tuple((name.value, value) for name, value in fields))

    def subscript(self, operand: e.Expression, index: e.Expression) -> e.Subscript:
        return e.Subscript(operand, index)

    def dereference(self, operand: e.Expression, name: lark.Token) -> e.Field:
        return e.Field(operand, name.value, at=_at(name))

    def plain_type(self, name: lark.Token, *numbers: lark.Token) -> e.TypeName:
        return e.TypeName(name.value, tuple(_whole(number, _at(number)) for number in numbers))

    def compound_type(self, name: lark.Token, *parts: Any) -> e.TypeName:
        is_struct = name.value == "STRUCT"
        for field, type in parts:
            if is_struct and not field:
                raise SqlError("Each field of a STRUCT needs a name and a type.", type.at)
            if field and not is_struct:
                raise SqlError(f"Only a STRUCT has named fields, and not {name.value}.", _at(field))
        fields = tuple(field.value for field, _ in parts if field)
        return e.TypeName(name.value, (), tuple(type for _, type in parts), fields)
