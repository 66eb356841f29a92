"""Writes saved results into docs/reference/performance.md, and draws its chart."""

import re

from tests.bench import chart, results, text
from tests.bench.arena import WARM_JIT_CORES
from tests.bench.latency import STOLEN_CORES
from tests.bench.scenarios import SCENARIOS
from tests.support.generated_docs import DOCS, markdown

_BLOCK = re.compile(r"(<!-- measured: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_CHART = "performance.svg"
_CPU = "broker_cpu_s_per_gb"


def publish(measured, docs=DOCS / "reference"):
    order = list(SCENARIOS)
    measured = [each for each in measured if each["scenario"] in order]
    measured.sort(key=lambda each: order.index(each["scenario"]))
    compared = _part(measured, "compare")
    blocks = {
        "compare": _tables(compared, "kafkalite", "Against"),
        "growth": _tables(_part(measured, "growth"), "Larger", "Smaller"),
        "hardware": "".join(f"- {each}\n" for each in sorted({m["machine"] for m in measured})),
    }
    if ratios := [each for each in compared if each["base"]]:
        (docs / _CHART).write_text(chart.draw(ratios))
        image = f"![Each ratio against its target]({_CHART})\n\n"
        blocks["compare"] = image + blocks["compare"]
    page = docs / "performance.md"
    page.write_text(_BLOCK.sub(lambda at: at[1] + blocks[at[2]] + at[3], page.read_text()))


def _part(measured, name):
    return [each for each in measured if each["scenario"].startswith(f"{name}/")]


def _tables(measured, *sides):
    """One for each form of the broker."""
    tables = []
    for form in dict.fromkeys(each["form"] for each in measured):
        own = [each for each in measured if each["form"] == form]
        met = sum(each["verdict"] in (results.MET, results.TIED) for each in own)
        heading = ["Workload", *sides, "Ratio", "Target", "Verdict", "Notes"]
        rows = [_row(each, len(sides)) for each in own]
        tables.append(f"Brokers in {form} form: {met} of {len(own)} targets met.\n\n")
        tables[-1] += markdown(heading, rows)
    return "\n".join(tables) or "Not measured yet.\n"


def _row(result, sides):
    ours, base, unit = result["ours"], result["base"], result["unit"]
    theirs = text.figure(base, unit)
    if base and result["scenario"].startswith("compare/"):
        theirs = f"{base['label']}: {theirs}"
    notes = [result["note"], "a quick run" if result["quick"] else ""]
    if base and _CPU in ours["beside"]:
        costs = (text.number(side["beside"][_CPU]) for side in (ours, base))
        notes.insert(0, f"{text.BESIDE[_CPU]}: {' against '.join(costs)}")
    if base and (compiling := base["beside"].get("jit_cores", 0)) >= WARM_JIT_CORES:
        notes.append(f"Kafka's compilers still used {text.number(compiling)} cores")
    stolen = [side["beside"].get("stolen_cores", 0) for side in (ours, base) if side]
    if unit == "ms" and max(stolen, default=0) >= STOLEN_CORES:
        notes.append(f"the host took {' against '.join(map(text.number, stolen))} cores")
    verdict = result["verdict"].lower()
    return [
        result["name"],
        *[text.figure(ours, unit), theirs][:sides],
        "" if "limit" in result else text.times(result),
        text.target(result),
        f"**{verdict}**" if results.is_bad(result) else verdict,
        " ".join("; ".join(filter(None, notes)).replace("|", "/").split()),
    ]
