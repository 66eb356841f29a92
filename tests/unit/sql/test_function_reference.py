"""Each example in docs/sql/functions.md gives what it says."""

import pytest

from kafkalite.sql._functions import SECTIONS
from kafkalite.sql._types import ArrayType
from tests.support.sql_expressions import Rows, as_json

FUNCTIONS = [function for section in SECTIONS for function in section.functions.values()]


def run(kind, example):
    rows = Rows()
    if kind == "scalar":
        result = rows.json(example)
    elif kind == "table":
        type, values = rows.table(example)
        result = as_json(ArrayType(type), values)
    else:
        call, values = example.split(" over ")
        array = f"ARRAY[{values}]"
        aggregation = Rows([("X", rows.compile(array).type.item)]).aggregate(call)
        result = as_json(aggregation.call.type, aggregation.result(zip(rows.value(array))))
    assert rows.log == []
    return result


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.name)
def test_examples(function):
    assert function.description
    assert function.examples
    results = [(example, run(function.kind, example)) for example, _ in function.examples]
    assert results == function.examples
