"""Calls of functions: choosing among a function's signatures, and compiling its lambdas."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from kafkalite.sql._errors import SqlError, did_you_mean
from kafkalite.sql._expressions.conversions import convert
from kafkalite.sql._expressions.program import Code, Program
from kafkalite.sql._functions import Aggregate, Binding, Functions, Overload
from kafkalite.sql._functions.signatures import (
    TIME_UNITS,
    UNIT,
    LambdaType,
    Parameter,
    Variables,
)
from kafkalite.sql._syntax.expressions import Call, Column, Expression, Lambda
from kafkalite.sql._types import BIGINT, NULL, STRING, TIMES, ArrayType, SqlType, contains, wider

Scope = Callable[[Column], Code]

_MISPLACED = {
    "aggregate": "is an aggregate function, which cannot be used here.",
    "table": "is a table function, which cannot be used here.",
    "scalar": "is a scalar function.",
}


class AggregateCall(NamedTuple):
    type: SqlType
    arguments: tuple[Code, ...]
    """What `add` and `remove` take from each row, after the state."""
    initial: Callable[[], Any]
    add: Callable[..., Any]
    remove: Callable[..., Any] | None
    merge: Callable[[Any, Any], Any]
    result: Callable[[Any], Any]


class _Choice(NamedTuple):
    cost: int
    overload: Overload
    parameters: list[Parameter]
    variables: Variables


class _Bound(NamedTuple):
    overload: Overload
    parameters: list[Parameter]
    arguments: list[Code]
    binding: Binding


class Calls:
    def __init__(
        self,
        program: Program,
        functions: Functions,
        settings: Mapping[str, Any],
        compile: Callable[[Expression, Scope], Code],
    ) -> None:
        self._program = program
        self._functions = functions
        self._settings = settings
        self._compile = compile

    def scalar(self, call: Call, scope: Scope) -> Code:
        return self._call(call, self._bind(call, scope, "scalar"))

    def table(self, call: Call, scope: Scope) -> Code:
        rows = self._call(call, self._bind(call, scope, "table"))
        assert isinstance(rows.type, ArrayType)
        return Code(rows.type.item, f"({self._program.contain(rows).source} or [])", nullable=False)

    def aggregate(self, call: Call, scope: Scope) -> AggregateCall:
        if not call.arguments and call.name != "COUNT":  # ksqlDB reads `MAX(*)` as `MAX(ROWTIME)`.
            call = dataclasses.replace(call, arguments=(Column("ROWTIME", at=call.at),))
        bound = self._bind(call, scope, "aggregate")
        each_row, literals = [], {}
        for node, parameter, code in zip(
            call.arguments, bound.parameters, bound.arguments, strict=True
        ):
            if not parameter.is_literal:
                each_row.append(self._program.contain(code))
            elif code.is_constant and code.value is not None:
                literals[parameter.name] = code.value
            else:
                raise SqlError(f"The {parameter.name} of {call.name} must be a literal.", node.at)
        made: Aggregate = _prepare(call, bound.overload.implementation, bound.binding, **literals)
        steps = (made.initial, made.add, getattr(made, "remove", None), made.merge, made.result)
        return AggregateCall(bound.binding.result, tuple(each_row), *steps)

    def _call(self, call: Call, bound: _Bound) -> Code:
        overload = bound.overload
        function = overload.implementation
        if overload.by_type:
            function = _prepare(call, function, bound.binding)
        arguments = [self._program.contain(argument) for argument in bound.arguments]
        return self._program.call(
            bound.binding.result, function, arguments, nulls=overload.nulls, fails=overload.fails
        )

    def _bind(self, call: Call, scope: Scope, kind: str) -> _Bound:
        function = self._functions.describe(call.name)
        if function is None:
            hint = did_you_mean(call.name, self._functions.names())
            raise SqlError(f"There is no function {call.name}.{hint}", call.at)
        if function.kind != kind:
            raise SqlError(f"{function.name} {_MISPLACED[function.kind]}", call.at)
        given = [
            self._argument(node, scope, function.takes_unit and position == 0)
            for position, node in enumerate(call.arguments)
        ]
        choices = [choice for each in function.overloads if (choice := _match(each, given))]
        if not choices:
            types = ", ".join("a lambda" if isinstance(g, Lambda) else str(g.type) for g in given)
            forms = "; ".join(function.signatures)
            raise SqlError(f"{function.name} does not take ({types}). It has: {forms}.", call.at)
        _, overload, parameters, variables = min(choices, key=lambda choice: choice.cost)

        arguments = []
        for node, parameter, argument in zip(call.arguments, parameters, given, strict=True):
            if isinstance(argument, Lambda):
                assert isinstance(parameter.type, LambdaType)
                arguments.append(self._lambda(argument, parameter.type, variables, scope))
            else:
                type = variables.fill(parameter.type, argument.type)
                arguments.append(convert(self._program, argument, type, node.at))
        if overload.result:
            result = _prepare(call, overload.result, [g for g in given if isinstance(g, Code)])
        else:
            result = variables.fill(overload.signature.result, NULL)
        if contains(result, "NULL"):
            message = f"The type of {function.name} is unknown if it is given only NULL. Use CAST."
            raise SqlError(message, call.at)
        binding = Binding([argument.type for argument in arguments], result, self._settings)
        return _Bound(overload, parameters, arguments, binding)

    def _argument(self, node: Expression, scope: Scope, may_be_unit: bool) -> Code | Lambda:
        if isinstance(node, Lambda):
            return node
        if may_be_unit and isinstance(node, Column) and node.source is None:
            milliseconds = TIME_UNITS.get(node.name.removesuffix("S") + "S")
            if milliseconds is None:
                raise SqlError(f"The unit must be one of {', '.join(TIME_UNITS)}.", node.at)
            return dataclasses.replace(self._program.literal(BIGINT, milliseconds), type=UNIT)
        return self._compile(node, scope)

    def _lambda(self, node: Lambda, form: LambdaType, variables: Variables, outer: Scope) -> Code:
        if len(set(node.parameters)) < len(node.parameters):
            raise SqlError("A lambda's parameters need different names.", node.at)
        parameters = {
            name: Code(variables.fill(type, NULL), self._program.variable())
            for name, type in zip(node.parameters, form.parameters, strict=True)
        }

        def scope(column: Column) -> Code:
            is_parameter = column.source is None and column.name in parameters
            return parameters[column.name] if is_parameter else outer(column)

        self._program.lambda_depth += 1
        try:
            body = self._compile(node.body, scope)
        finally:
            self._program.lambda_depth -= 1
        wanted = variables.fill(form.result, NULL)
        if wanted == NULL:
            if variables.match(form.result, body.type) is None:
                raise SqlError(f"This lambda cannot give {body.type}.", node.body.at)
        elif wider(body.type, wanted) == wanted:
            body = convert(self._program, body, wanted, node.body.at)
        else:
            raise SqlError(f"This lambda must give {wanted}, not {body.type}.", node.body.at)
        names = ", ".join(parameter.source for parameter in parameters.values())
        return Code(form, f"(lambda {names}: {body.source})", nullable=False)


def _match(overload: Overload, given: Sequence[Code | Lambda]) -> _Choice | None:
    parameters = overload.signature.parameters_for(len(given))
    if parameters is None:
        return None
    variables, total = Variables(), 0
    pairs = list(zip(parameters, given, strict=True))
    # Text comes last, since it stands for a time if that is what the others turn out to be.
    for parameter, argument in sorted(pairs, key=lambda pair: _is_text_literal(pair[1])):
        form = parameter.type
        if isinstance(argument, Lambda):
            if not isinstance(form, LambdaType) or len(form.parameters) != len(argument.parameters):
                return None
        elif _is_text_literal(argument) and variables.fill(form, NULL) in TIMES:
            total += 10
        elif (cost := variables.match(form, argument.type)) is None:
            return None
        else:
            total += cost
    return _Choice(total, overload, parameters, variables)


def _is_text_literal(argument: Code | Lambda) -> bool:
    return isinstance(argument, Code) and argument.is_constant and argument.type == STRING


def _prepare(call: Call, step: Callable[..., Any], *arguments: Any, **literals: Any) -> Any:
    """Run a function's own code for planning, which refuses the call by raising ValueError."""
    try:
        return step(*arguments, **literals)
    except ValueError as error:
        raise SqlError(f"{call.name}: {error}.", call.at) from None
