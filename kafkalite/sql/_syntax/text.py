"""Writes names, types and expressions as SQL that parses back to the same tree."""

import re
from collections.abc import Iterable
from decimal import Decimal

from kafkalite.sql._syntax import expressions as e
from kafkalite.sql._syntax.tokens import RESERVED

_PLAIN_NAME = re.compile(r"[A-Z_][A-Z0-9_@]*")
_NEED_PARENTHESES = (e.Unary, e.Arithmetic, e.Comparison, e.Logical, e.IsNull, e.Between, e.In)


def quote_name(name: str) -> str:
    """Put a name in backquotes if it needs them."""
    if _PLAIN_NAME.fullmatch(name) and name not in RESERVED:
        return name
    return "`" + name.replace("`", "``") + "`"


def quote_string(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def to_sql(node: e.Expression | e.TypeName) -> str:
    match node:
        case e.Literal(value):
            return _literal(value)
        case e.Column(name, source):
            return ".".join(quote_name(part) for part in (source, name) if part is not None)
        case e.Unary(operator, operand):
            return f"{operator}{' ' if operator == 'NOT' else ''}{_operand(operand)}"
        case e.Arithmetic(operator, left, right) | e.Comparison(operator, left, right):
            return f"{_operand(left)} {operator} {_operand(right)}"
        case e.Logical(operator, operands):
            return f" {operator} ".join(map(_operand, operands))
        case e.IsNull(operand, negated):
            return f"{_operand(operand)} IS {_not(negated)}NULL"
        case e.Between(operand, low, high, negated):
            ends = f"{_operand(low)} AND {_operand(high)}"
            return f"{_operand(operand)} {_not(negated)}BETWEEN {ends}"
        case e.In(operand, choices, negated):
            return f"{_operand(operand)} {_not(negated)}IN ({_list(choices)})"
        case e.Like(operand, pattern, escape, negated):
            ending = "" if escape is None else f" ESCAPE {quote_string(escape)}"
            return f"{_operand(operand)} {_not(negated)}LIKE {_operand(pattern)}{ending}"
        case e.Case(operand, branches, default):
            parts = [to_sql(operand)] if operand else []
            parts += [f"WHEN {to_sql(when)} THEN {to_sql(then)}" for when, then in branches]
            parts += [f"ELSE {to_sql(default)}"] if default else []
            return f"CASE {' '.join(parts)} END"
        case e.Cast(operand, type):
            return f"CAST({to_sql(operand)} AS {to_sql(type)})"
        case e.Call(name, arguments):
            return f"{quote_name(name)}({_list(arguments) or ('*' if name == 'COUNT' else '')})"
        case e.Lambda(parameters, body):
            return f"({', '.join(map(quote_name, parameters))}) => {to_sql(body)}"
        case e.Subscript(operand, index):
            return f"{_operand(operand)}[{to_sql(index)}]"
        case e.Field(operand, name):
            return f"{_operand(operand)}->{quote_name(name)}"
        case e.MakeArray(items):
            return f"ARRAY[{_list(items)}]"
        case e.MakeMap(entries):
            return f"MAP({', '.join(f'{to_sql(k)} := {to_sql(v)}' for k, v in entries)})"
        case e.MakeStruct(fields):
            return f"STRUCT({', '.join(f'{quote_name(k)} := {to_sql(v)}' for k, v in fields)})"
        case e.TypeName():
            return _type(node)
    raise TypeError(f"{node!r} is no expression.")


def _type(node: e.TypeName) -> str:
    name = quote_name(node.name)
    if node.fields:
        pairs = zip(node.fields, node.arguments, strict=True)
        return f"{name}<{', '.join(f'{quote_name(field)} {_type(each)}' for field, each in pairs)}>"
    if node.arguments:
        return f"{name}<{_list(node.arguments)}>"
    return f"{name}({', '.join(map(str, node.numbers))})" if node.numbers else name


def _literal(value: object) -> str:
    if isinstance(value, str):
        return quote_string(value)
    if isinstance(value, Decimal):
        digits = format(value, "f")
        return digits if "." in digits else f"{digits}."
    text = "NULL" if value is None else repr(value).upper()
    return f"{text}E0" if isinstance(value, float) and "E" not in text else text


def _operand(node: e.Expression) -> str:
    text = to_sql(node)
    loose = isinstance(node, (*_NEED_PARENTHESES, e.Like)) or text.startswith("-")
    return f"({text})" if loose else text


def _list(nodes: Iterable[e.Expression | e.TypeName]) -> str:
    return ", ".join(map(to_sql, nodes))


def _not(negated: bool) -> str:
    return "NOT " if negated else ""
