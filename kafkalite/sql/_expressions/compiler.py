"""Walks an expression's tree, checking its types and writing its source in one pass."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

from kafkalite.sql._errors import SqlError, did_you_mean
from kafkalite.sql._expressions import operators
from kafkalite.sql._expressions.calls import AggregateCall, Calls, Scope
from kafkalite.sql._expressions.conversions import assign, convert, type_of_literal, unify
from kafkalite.sql._expressions.program import Code, Program, explain
from kafkalite.sql._functions import Functions
from kafkalite.sql._syntax import expressions as tree
from kafkalite.sql._syntax.expressions import Expression
from kafkalite.sql._types import (
    BIGINT,
    BOOLEAN,
    MAX_PRECISION,
    NULL,
    STRING,
    ArrayType,
    DecimalType,
    MapType,
    SqlType,
    StructType,
    check_field_names,
    is_simple,
    resolve_type,
    wider,
)

__all__ = ["AggregateCall", "Compiler", "Scope"]


class Compiler:
    """A `Scope` gives the source for a column, so the caller decides how rows are laid out."""

    def __init__(
        self,
        program: Program,
        functions: Functions,
        custom_types: Mapping[str, SqlType],
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self._program = program
        self._custom_types = custom_types
        self._calls = Calls(program, functions, settings or {}, self.compile)

    def compile(self, expression: Expression, scope: Scope) -> Code:
        code = self._compile(expression, scope)
        if isinstance(code.type, DecimalType) and code.type.precision > MAX_PRECISION:
            message = f"This would be {code.type}, and the most is {MAX_PRECISION} digits."
            raise SqlError(message, expression.at)
        return code

    def condition(self, expression: Expression, scope: Scope, clause: str = "WHERE") -> Code:
        return self._expect(BOOLEAN, expression, scope, clause)

    def coerce(self, expression: Expression, scope: Scope, type: SqlType) -> Code:
        """Compile a value for a column of this type."""
        match expression, type:
            # Part by part, since the column gives `ARRAY[NULL]` the type that it lacks alone.
            case tree.MakeArray(items), ArrayType():
                return self._array(type, [self.coerce(item, scope, type.item) for item in items])
            case tree.MakeMap(entries), MapType():
                keys = [self.coerce(key, scope, type.key) for key, _ in entries]
                values = [self.coerce(value, scope, type.value) for _, value in entries]
                return self._dict(type, keys, values)
            case tree.MakeStruct(fields), StructType():
                check_field_names([name for name, _ in fields], expression)
                for name, _ in fields:
                    _field_type(type, name, expression)
                given, null = dict(fields), tree.Literal(None)
                values = [self.coerce(given.get(n, null), scope, t) for n, t in type.fields]
                return self._struct([name for name, _ in type.fields], values)
        return assign(self._program, self.compile(expression, scope), type, expression.at)

    def constant(self, expression: Expression, type: SqlType | None = None) -> tuple[SqlType, Any]:
        """Work out an expression that has no columns."""
        if type is None:
            code = self.compile(expression, _no_columns)
        else:
            code = self.coerce(expression, _no_columns, type)
        if code.is_constant:
            return code.type, code.value
        errors: list[Exception] = []
        on_error, self._program.on_error = self._program.on_error, errors.append
        try:
            value = self._program.function("", code)()
        finally:
            self._program.on_error = on_error
        if errors:
            raise SqlError(f"This has no value: {explain(errors[0])}.", expression.at)
        return code.type, value

    def aggregate(self, call: tree.Call, scope: Scope) -> AggregateCall:
        return self._calls.aggregate(call, scope)

    def table_function(self, call: tree.Call, scope: Scope) -> Code:
        """The code gives a list, and its type is that of the list's items."""
        return self._calls.table(call, scope)

    def _compile(self, node: Expression, scope: Scope) -> Code:
        program = self._program
        match node:
            case tree.Literal(value):
                return program.literal(type_of_literal(value), value)
            case tree.Column():
                return scope(node)
            case tree.Call():
                return self._calls.scalar(node, scope)
            case tree.Cast(operand, written):
                type = resolve_type(written, self._custom_types)
                return convert(program, self.compile(operand, scope), type, node.at, explicit=True)
            case tree.Unary("NOT", operand):
                return operators.negation(program, self.condition(operand, scope, "NOT"))
            case tree.Unary(operator, operand):
                return operators.sign(program, operator, self.compile(operand, scope), node.at)
            case tree.Arithmetic(operator, left, right):
                a, b = self.compile(left, scope), self.compile(right, scope)
                return operators.arithmetic(program, operator, a, b, node.at)
            case tree.Comparison(operator, left, right):
                a, b = self.compile(left, scope), self.compile(right, scope)
                return operators.comparison(program, operator, a, b, node.at)
            case tree.Logical(operator, operands):
                codes = [self.condition(operand, scope, operator) for operand in operands]
                return operators.logic(program, operator, codes)
            case tree.IsNull() | tree.Between() | tree.In() | tree.Like():
                test = self._predicate(node, scope)
                return operators.negation(program, test) if node.negated else test
            case tree.Case():
                return self._case(node, scope)
            case tree.Subscript():
                return self._subscript(node, scope)
            case tree.Field(operand, name):
                struct = self.compile(operand, scope)
                type = _field_type(struct.type, name, node)
                return self._part(type, struct, f"[{program.constant(name)}]")
            case tree.MakeArray(items):
                codes = self._typed_list(items, scope, node, "An ARRAY needs an item")
                return self._array(ArrayType(codes[0].type), codes)
            case tree.MakeMap(entries):
                keys = self._typed_list([k for k, _ in entries], scope, node, "A MAP needs a key")
                codes = self._typed_list(
                    [v for _, v in entries], scope, node, "A MAP needs a value"
                )
                if not is_simple(keys[0].type):
                    raise SqlError(f"A MAP's keys cannot be {keys[0].type}.", node.at)
                return self._dict(MapType(keys[0].type, codes[0].type), keys, codes)
            case tree.MakeStruct(fields):
                names = [name for name, _ in fields]
                check_field_names(names, node)
                need = "A STRUCT's field needs a value"
                codes = [self._typed_list([value], scope, value, need)[0] for _, value in fields]
                return self._struct(names, codes)
        raise SqlError("A lambda can only be an argument of a function such as TRANSFORM.", node.at)

    def _expect(self, type: SqlType, node: Expression, scope: Scope, user: str) -> Code:
        code = self.compile(node, scope)
        if wider(code.type, type) != type:
            raise SqlError(f"{user} needs {type}, but this is {code.type}.", node.at)
        return convert(self._program, code, type, node.at)

    def _list(self, nodes: Sequence[Expression], scope: Scope, literals: bool = True) -> list[Code]:
        codes = [self.compile(node, scope) for node in nodes]
        return unify(self._program, codes, [node.at for node in nodes], literals=literals)

    def _typed_list(
        self,
        nodes: Sequence[Expression],
        scope: Scope,
        whole: Expression,
        need: str,
        literals: bool = True,
    ) -> list[Code]:
        codes = self._list(nodes, scope, literals)
        if not codes or codes[0].type == NULL:
            raise SqlError(f"{need} that has a type, such as CAST(NULL AS STRING).", whole.at)
        return codes

    def _uses(self, node: Expression, scope: Scope) -> tuple[str, Code]:
        """Source that works a value out and is true, and the value for use after that."""
        code = self.compile(node, scope)
        first, later = self._program.once(code)
        start = "" if first == later else f"({first} is None or True) and "
        return start, dataclasses.replace(code, source=later, terms=None)

    def _predicate(
        self, node: tree.IsNull | tree.Between | tree.In | tree.Like, scope: Scope
    ) -> Code:
        program = self._program
        match node:
            case tree.IsNull():
                value = self.compile(node.operand, scope)
                return operators.truth(f"{value.source} is None", value)
            case tree.Between():
                start, value = self._uses(node.operand, scope)
                low, high = (
                    operators.comparison(program, operator, value, self.compile(end, scope), end.at)
                    for operator, end in ((">=", node.low), ("<=", node.high))
                )
                return operators.truth(f"{start}{low.source} and {high.source}", low, high)
            case tree.In():
                value, *choices = self._list([node.operand, *node.choices], scope)
                return operators.membership(program, value, choices)
        if node.escape is not None and len(node.escape) != 1:
            raise SqlError("ESCAPE needs exactly one character.", node.at)
        text = self._expect(STRING, node.operand, scope, "LIKE")
        pattern = self._expect(STRING, node.pattern, scope, "LIKE")
        return operators.like(program, text, pattern, node.escape)

    def _case(self, node: tree.Case, scope: Scope) -> Code:
        if node.operand is None:
            tests = [self.condition(test, scope, "WHEN") for test, _ in node.branches]
        else:
            start, value = self._uses(node.operand, scope)
            tests = [
                operators.comparison(self._program, "=", value, self.compile(test, scope), test.at)
                for test, _ in node.branches
            ]
            tests[0] = operators.truth(start + tests[0].source, tests[0])
        outcomes = [*(result for _, result in node.branches), node.default or tree.Literal(None)]
        results = self._typed_list(outcomes, scope, node, "A CASE needs a result", literals=False)
        choices = (f"{r.source} if {t.source} else " for t, r in zip(tests, results, strict=False))
        return Code(
            results[0].type,
            f"({''.join(choices)}{results[-1].source})",
            nullable=any(result.nullable for result in results),
            fallible=any(code.fallible for code in (*tests, *results)),
        )

    def _subscript(self, node: tree.Subscript, scope: Scope) -> Code:
        whole = self.compile(node.operand, scope)
        lookup: Callable[[Any, Any], Any]
        if isinstance(whole.type, MapType):
            index = self._expect(whole.type.key, node.index, scope, "This MAP's key")
            type, lookup = whole.type.value, dict.get
        elif isinstance(whole.type, ArrayType):
            index = self._expect(BIGINT, node.index, scope, "An ARRAY's index")
            type, lookup = whole.type.item, _array_item
        else:
            raise SqlError(f"Only an ARRAY or a MAP takes [], and this is {whole.type}.", node.at)
        return self._program.call(type, lookup, [whole, index])

    def _part(self, type: SqlType, whole: Code, access: str) -> Code:
        test, (value,) = self._program.unless_null([whole])
        source = f"({value}{access} if {test} else None)" if test else f"{value}{access}"
        return Code(type, source, fallible=whole.fallible)

    def _array(self, type: SqlType, items: Sequence[Code]) -> Code:
        if all(item.is_constant for item in items):
            return self._program.literal(type, [item.value for item in items])
        sources = (self._program.contain(item).source for item in items)
        return Code(type, f"[{', '.join(sources)}]", nullable=False)

    def _dict(self, type: SqlType, keys: Sequence[Code], values: Sequence[Code]) -> Code:
        entries = list(zip(keys, values, strict=True))
        if all(code.is_constant for code in (*keys, *values)):
            return self._program.literal(type, {key.value: value.value for key, value in entries})
        contain = self._program.contain
        sources = (f"{contain(key).source}: {contain(value).source}" for key, value in entries)
        return Code(type, f"{{{', '.join(sources)}}}", nullable=False)

    def _struct(self, names: Sequence[str], values: Sequence[Code]) -> Code:
        type = StructType(tuple(zip(names, (value.type for value in values), strict=True)))
        return self._dict(type, [self._program.literal(STRING, name) for name in names], values)


def _array_item(array: list[Any], index: int) -> Any:
    """The first item is 1 and the last is -1."""
    if 0 < abs(index) <= len(array):
        return array[index - 1 if index > 0 else index]
    return None


def _field_type(type: SqlType, name: str, node: Expression) -> SqlType:
    if not isinstance(type, StructType):
        raise SqlError(f"Only a STRUCT has fields, and this is {type}.", node.at)
    fields = dict(type.fields)
    if name not in fields:
        raise SqlError(f"{type} has no field {name}.{did_you_mean(name, fields)}", node.at)
    return fields[name]


def _no_columns(column: tree.Column) -> NoReturn:
    message = f"{column.name} would be a column, and only values can be here."
    raise SqlError(f"{message} Text goes in single quotes.", column.at)
