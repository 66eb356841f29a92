"""A result in words, for the terminal and for the docs."""

import math

BESIDE = {
    "broker_cpu_s_per_gb": "broker CPU s/GB",
    "driver_cores": "driver cores",
    "mean_batch_bytes": "batch bytes",
    "batches_per_request": "batches a request",
    "compression": "compression",
    "p50_ms": "p50 ms",
    "max_ms": "worst ms",
    "share_compacted": "share compacted",
    "restart_s": "restart s",
    "jit_cores": "JIT cores",
    "stolen_cores": "stolen cores",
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
    bound = result["at_most"]
    return f"at most 1/{number(1 / bound)}" if bound < 1 else f"at most {number(bound)}x"


def as_lines(result):
    judged = f"{times(result)}, {target(result)}" if result["ratio"] is not None else ""
    lines = [f"{result['verdict']:<10} {result['name']}  {judged}".rstrip()]
    for side in filter(None, [result["ours"], result["base"]]):
        beside = [f"{BESIDE[name]} {number(value)}" for name, value in side["beside"].items()]
        lines.append("; ".join([f"{side['label']}: {figure(side, result['unit'])}", *beside]))
    return f"\n{'':<13}".join(filter(None, [*lines, result["note"]]))
