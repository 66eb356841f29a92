"""Writes the results of one run into docs/reference/performance.md, as tables and charts."""

import re

from tests.bench import chart, results, text
from tests.bench.scenarios import SCENARIOS
from tests.support.generated_docs import DOCS, markdown
from tests.support.history import Violation

# Each is measured in a run of its own. Any other row belongs to the table "performance".
_TABLES = {"compare/streams-": "streams", "compare/sql-": "sql", "compare/connect-": "connect"}


def table_of(scenario):
    return next((_TABLES[start] for start in _TABLES if scenario.startswith(start)), "performance")


def publish(measured, docs=DOCS / "reference"):
    """A table that has no row among these results stays as it is."""
    tables = {}
    for name in SCENARIOS:
        for each in measured:
            if each["scenario"] == name and results.is_comparison(each):
                tables.setdefault(table_of(name), []).append(each)
    if not tables:
        raise Violation("the results have no comparison")
    for table, rows in tables.items():
        _write(table, rows, docs)


def _write(table, rows, docs):
    runs = {(each["mode"], each["form"], each["machine"]) for each in rows}
    if len(runs) != 1 or rows[0]["mode"] != "full":
        raise Violation("the results must be of one full run, on one machine and in one form")
    heading = ["Workload", "kafkalite", "Kafka, or the peer named", "Ratio", "Target", "Notes"]
    block = (
        f"![The table's ratios as bars: wins to the right, losses to the left]({table}.svg)\n\n"
        f"{markdown(heading, map(_row, rows))}\n"
        f"Measured in {rows[0]['form']} form, on {rows[0]['machine']}.\n"
    )
    page = docs / "performance.md"
    place = re.compile(rf"(<!-- measured: {table} -->\n).*?(<!-- end -->)", re.DOTALL)
    page.write_text(place.sub(lambda at: at[1] + block + at[2], page.read_text()))
    (docs / f"{table}.svg").write_text(chart.draw([each for each in rows if results.lead(each)]))


def _row(result):
    ours, base, unit = result["ours"], result["base"], result["unit"]
    notes = " ".join("; ".join(text.notes(result)).replace("|", "/").split())
    if result["verdict"] == results.FAILED:
        return [result["name"], "**failed**", "", "", "", notes]
    theirs = text.figure(base, unit)
    if base and base["label"] != results.KAFKA:
        theirs = f"{base['label']}: {theirs}"
    ratio = ""
    if lead := results.lead(result):
        ratio = text.times(result) if lead >= 1 else f"**{text.times(result)}, behind**"
    outcome = {results.MET: ": met", results.TIED: ": a tie", results.MISSED: ": **missed**"}
    target = (
        text.target(result) + outcome[result["verdict"]] if result["verdict"] in outcome else ""
    )
    return [result["name"], text.figure(ours, unit), theirs, ratio, target, notes]
