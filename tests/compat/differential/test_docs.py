from tests.compat.differential import test_differences, test_failover
from tests.support.differential.allowances import ALLOWANCES
from tests.support.differential.rows import NOT_COMPARED, documented


def test_the_docs_list_just_the_differences_that_the_tests_find():
    tests = [*vars(test_differences).values(), *vars(test_failover).values()]
    found = {row for test in tests for row in getattr(test, "rows", ())}
    found |= {allowance.row for allowance in ALLOWANCES}
    assert found == {case for case, *_ in documented() if not case.endswith(NOT_COMPARED)}


def test_every_difference_has_a_reason():
    assert [cells for cells in documented() if len(cells) != 4 or not all(cells)] == []
