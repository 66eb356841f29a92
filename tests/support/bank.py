"""A stream application whose every result can be worked out from its input, and the check of that.

Its input is text of the form "writer:number", with any key.
"""

from collections import Counter

from kafkalite.client import JSON, TEXT
from kafkalite.streams import App, Tumbling
from tests.support.history import Violation

ACCOUNTS = 7
SINKS = ("entries", "totals", "sizes", "windows", "closed", "late")

_WINDOW = 20  # numbers, each of which stands for a second
_GRACE = 10


def _number(value):
    return int(value.rpartition(":")[2])


def _account(value):
    return f"account-{_number(value) % ACCOUNTS}"


def _enter(account, value, context):
    context.state = (context.state or 0) + 1
    context.forward([value, context.state])


def _name_window(window, count):
    return f"{window.key}@{window.start // 1000}", count


def build(app_id, source):
    app = App(app_id, idle=None)
    payments = (
        app.stream(source, value=TEXT, timestamp=lambda _, value: _number(value) * 1000)
        .select_key(lambda _, value: _account(value))
        .repartition(2, name="by-account")
    )
    payments.process(_enter, name="entries").to(f"{app_id}-entries", value=JSON)
    totals = payments.group_by_key().aggregate(
        lambda: 0, lambda _, value, total: total + _number(value), name="totals"
    )
    totals.to(f"{app_id}-totals")
    sizes = totals.group_by(lambda _, total: (str(total % 3), 1), name="by-size").count(
        name="sizes"
    )
    sizes.to(f"{app_id}-sizes")
    windows = payments.group_by_key().windowed_by(Tumbling(_WINDOW, grace=10**7))
    windows.count(name="windows").to_stream().map(_name_window).to(f"{app_id}-windows")
    closing = Tumbling(_WINDOW, grace=_GRACE)
    closed = payments.serialized(value=JSON).group_by_key()
    closed = closed.windowed_by(closing, emit="final", late=f"{app_id}-late").count(name="closed")
    closed.to_stream().map(_name_window).to(f"{app_id}-closed")
    return app


def expected_tables(inputs):
    totals = Counter()
    for value in inputs:
        totals[_account(value)] += _number(value)
    windows = Counter(f"{_account(v)}@{_number(v) // _WINDOW * _WINDOW}" for v in inputs)
    sizes = Counter(str(total % 3) for total in totals.values())
    return {"totals": dict(totals), "sizes": dict(sizes), "windows": dict(windows)}


def check_entries(entries):
    """What must hold at every moment. `entries` are pairs of key and value, in order."""
    seen, counts = set(), Counter()
    for account, (value, count) in entries:
        if value in seen:
            raise Violation(f"{value} was processed twice")
        seen.add(value)
        counts[account] += 1
        if count != counts[account]:
            raise Violation(
                f"entry {counts[account]} of {account} was made from a count of {count}"
            )
    return seen


def _find_wrong_closing(inputs, outputs):
    """Which records are late is up to the faults, but each counts once or else is set aside."""
    if len(closed := dict(outputs["closed"])) < len(outputs["closed"]):
        raise Violation("a window has two final results")
    on_time = set(inputs) - {value for _, value in outputs["late"]}
    if len(on_time) + len(outputs["late"]) != len(inputs):
        raise Violation("a late record was processed twice")
    latest = {_account(value): _number(value) for value in sorted(on_time, key=_number)}
    for window, count in expected_tables(on_time)["windows"].items():
        account, start = window.split("@")
        must_be_closed = latest[account] > int(start) + _WINDOW + _GRACE
        if (must_be_closed or window in closed) and closed.get(window) != count:
            return f"closed has {closed.get(window)} for {window}, and should have {count}"
    return None


def find_difference(inputs, outputs):
    """What is yet to come right, or None. `outputs` has the committed pairs of each sink."""
    seen = check_entries(outputs["entries"])
    if wrong := seen ^ set(inputs):
        return f"the entries differ from the input in {len(wrong)} records, such as {min(wrong)}"
    if difference := _find_wrong_closing(inputs, outputs):
        return difference
    for sink, expected in expected_tables(inputs).items():
        found = {
            key: value for key, value in dict(outputs[sink]).items() if value or key in expected
        }
        if found != expected:
            key = min(key for key in found | expected if found.get(key) != expected.get(key))
            return f"{sink} has {found.get(key)} for {key}, and should have {expected.get(key)}"
    return None
