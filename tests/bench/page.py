"""Writes saved results into docs/reference/performance.md. Targets stay in the run's output."""

import re

from tests.bench import results, text
from tests.bench.arena import WARM_JIT_CORES
from tests.bench.latency import STOLEN_CORES
from tests.bench.scenarios import SCENARIOS
from tests.support.generated_docs import DOCS, markdown

_BLOCK = re.compile(r"(<!-- measured: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_IN_GUARANTEES = "compare/kill-leader"  # That page has the one figure for a leader's kill.


def publish(measured, docs=DOCS / "reference"):
    order = [name for name in SCENARIOS if name != _IN_GUARANTEES]
    measured = [each for each in measured if each["scenario"] in order]
    measured.sort(key=lambda each: order.index(each["scenario"]))
    # A comparison with a fixed limit only repeats a figure of the row before it.
    compared = [each for each in _part(measured, "compare") if "limit" not in each]
    blocks = {
        "compare": _tables(compared, "kafkalite", "Kafka"),
        "growth": _tables(_part(measured, "growth"), "Larger", "Smaller"),
        "hardware": "".join(f"- {each}\n" for each in sorted({m["machine"] for m in measured})),
    }
    page = docs / "performance.md"
    page.write_text(_BLOCK.sub(lambda at: at[1] + blocks[at[2]] + at[3], page.read_text()))


def _part(measured, name):
    return [each for each in measured if each["scenario"].startswith(f"{name}/")]


def _tables(measured, *sides):
    """One for each form of the broker."""
    tables = []
    for form in dict.fromkeys(each["form"] for each in measured):
        rows = [_row(each) for each in measured if each["form"] == form]
        table = markdown(["Workload", *sides, "Ratio", "Notes"], rows)
        tables.append(f"Brokers in {form} form:\n\n{table}")
    return "\n".join(tables) or "Not measured yet.\n"


def _row(result):
    ours, base, unit = result["ours"], result["base"], result["unit"]
    theirs = _median(base, unit)
    if base and result["scenario"].startswith("compare/") and base["label"] != "Kafka":
        theirs = f"{base['label']}: {theirs}"
    notes = [result["note"], "a quick run" if result["quick"] else ""]
    if base and base["beside"].get("jit_cores", 0) >= WARM_JIT_CORES:
        notes.append("Kafka not warm")
    stolen = [side["beside"].get("stolen_cores", 0) for side in (ours, base) if side]
    if unit == "ms" and max(stolen, default=0) >= STOLEN_CORES:
        notes.append(f"the host took {' against '.join(map(text.number, stolen))} cores")
    return [
        result["name"],
        "**failed**" if result["verdict"] == results.FAILED else _median(ours, unit),
        theirs,
        "" if "limit" in result else text.times(result),
        " ".join("; ".join(filter(None, notes)).replace("|", "/").split()),
    ]


def _median(side, unit):
    return f"{text.number(side['median'])} {unit}" if side else ""
