"""A result in words, for the terminal and for the docs."""

import math

from tests.bench import results

# A virtual machine's host may take its cores away for milliseconds at a time. From this much on,
# that decides a p99 by itself.
STOLEN_CORES = 0.03
OTHER_CORES = 0.2  # Below this, it is the kernel's own threads and the error of sampling.

_DISK_WAIT_CORES = 0.1
_IDLE_RIVAL_CORES = 0.03
_BESIDE = {
    "broker_cores": "brokers' cores",
    "jit_cores": "JIT cores",
    "driver_cores": "client's cores",
    "mean_batch_bytes": "batch bytes",
    "max_ms": "worst ms",
    "idle_rival_cores": "idle rival's cores",
}


def number(value):
    """Three significant digits, and never an exponent."""
    places = max(0, 2 - math.floor(math.log10(abs(value)))) if value else 0
    text = f"{value:,.{places}f}"
    return text.rstrip("0").rstrip(".") if places else text


def figure(side, unit):
    if not side:
        return ""
    spread = f" ({number(side['low'])} to {number(side['high'])})"
    return f"{number(side['median'])} {unit}{spread if side['low'] < side['high'] else ''}"


def times(result):
    return "" if result["ratio"] is None else f"{number(result['ratio'])}x"


def target(result):
    if "limit" in result:
        return f"at most {number(result['limit'])} {result['unit']}"
    if "at_least" in result:
        return f"at least {number(result['at_least'])}x"
    return f"at most {number(result['at_most'])}x"


def notes(result):
    """What a reader must know before trusting the row: above all, if it is not the brokers'."""
    ours, base = result["ours"], result["base"]
    found = [result["note"]]
    if base and results.is_cold(base):
        state = "is cold" if base["warm"] is None else "did not get warm"
        found.append(f"{base['label']} {state}")
    if ours and base and len(ours["samples"]) == 1:
        found.append("one round")
    sides = [side for side in (ours, base) if side]

    def most(name):
        return max((side["beside"].get(name, 0) for side in sides), default=0)

    if result["unit"].endswith("/s"):
        found.append(_about_the_client(result, sides))
    if most("disk_wait_cores") >= _DISK_WAIT_CORES:
        found.append("waits for the disk")
    if result["unit"] == "ms" and most("stolen_cores") >= STOLEN_CORES:
        found.append(f"the host took {number(most('stolen_cores'))} cores")
    if most("idle_rival_cores") >= _IDLE_RIVAL_CORES:
        found.append(f"the idle side took {number(most('idle_rival_cores'))} cores")
    if most("other_cores") >= OTHER_CORES:
        found.append(f"other programs took {number(most('other_cores'))} cores")
    return list(filter(None, found))


def _about_the_client(result, sides):
    shares = [side["beside"] for side in sides]
    if not any(each.get("driver_cores", 0) > each.get("broker_cores", math.inf) for each in shares):
        return ""
    note = "the client uses more CPU than the brokers"
    if results.lead(result) and all(each.get("broker_cores") for each in shares):
        cost = shares[0]["broker_cores"] / shares[1]["broker_cores"] / result["ratio"]
        return f"{note}, whose CPU for the same work has a ratio of {number(cost)}x"
    return note


def as_lines(result):
    judged = "" if result["verdict"] in (results.UNJUDGED, results.FAILED) else target(result)
    summary = ", ".join(filter(None, [times(result), judged]))
    lines = [f"{result['verdict']:<10} {result['name']}  {summary}".rstrip()]
    for side in filter(None, [result["ours"], result["base"]]):
        beside = [
            f"{_BESIDE.get(name, name.replace('_', ' '))} {number(value)}"
            for name, value in side["beside"].items()
            if value
        ]
        lines.append("; ".join([f"{side['label']}: {figure(side, result['unit'])}", *beside]))
    return f"\n{'':<13}".join([*lines, *notes(result)])
