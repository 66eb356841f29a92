from kafkalite.dashboard.selection import matching


def test_the_closest_names_come_first():
    names = ["all-orders", "Orders", "orders", "orders-eu", "tea"]
    assert matching(" orders ", names) == ["orders", "Orders", "orders-eu", "all-orders"]


def test_letter_case_is_ignored_in_any_script():
    assert matching("STRASSE", ["straße", "weg"]) == ["straße"]


def test_a_blank_filter_keeps_the_order():
    assert matching(" ", ["b", "a"]) == ["b", "a"]
