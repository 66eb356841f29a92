"""A ratio of two sets of samples, judged against its target. A result is a dict, ready for JSON."""

import json
import statistics

MET, TIED, MISSED, FAILED, UNJUDGED = "met", "tied", "MISSED", "FAILED", "not judged"
NOT_WARM = "NOT WARM"
KAFKA = "Kafka"


def summary(label, rounds, key):
    """One side of a ratio. Each round is a dict, and its "beside" holds figures that explain it."""
    samples = [each[key] for each in rounds]
    beside = [each.get("beside", {}) for each in rounds]
    return {
        "label": label,
        "median": statistics.median(samples),
        "low": min(samples),
        "high": max(samples),
        "samples": samples,
        "warm": rounds[-1].get("warm"),  # None where no warming was tried
        "beside": {name: statistics.median(each[name] for each in beside) for name in beside[0]},
    }


def ratio(name, unit, ours, base, *, note="", **target):
    """`target` is at_least or at_most. With no `base`, there is only our own figure to show.

    A peer that is not warm gives no ratio, and no target can be met against it.
    """
    value = ours["median"] / base["median"] if base else None
    verdict = _verdict(value, **target)
    # Only the other side's spread counts, so that noise of our own cannot earn a tie.
    if verdict == MISSED and 1 in target.values() and base["low"] <= ours["median"] <= base["high"]:
        verdict = TIED
    if base and is_cold(base):
        value = None
        if base["warm"] is False:
            verdict = NOT_WARM
        elif verdict != MISSED:
            verdict = UNJUDGED
    sides = {"unit": unit, "ours": ours, "base": base}
    return {"name": name, "ratio": value, **target, "verdict": verdict, **sides, "note": note}


def is_cold(side):
    """Kafka must be known to be warm. Another JVM is cold if warming it was tried and failed."""
    return side["warm"] is False or (side["label"] == KAFKA and not side["warm"])


def limited(name, unit, ours, limit, *, note=""):
    """A figure with a fixed limit, as a share of that limit. A limit of 0 has no shares."""
    value = ours and ours["median"] / (limit or 1)
    at_most = 1 if limit else 0
    return {
        **ratio(name, unit, ours, None, note=note, at_most=at_most),
        "ratio": value,
        "verdict": _verdict(value, at_most=at_most),
        "limit": limit,
    }


def from_row(row):
    if row.value is None:
        return limited(row.name, row.unit, None, row.at_most, note=row.note)
    ours = summary("kafkalite", [{"value": row.value}], "value") | {"samples": row.samples}
    return limited(row.name, row.unit, ours, row.at_most, note=row.note)


def failure(name, reason):
    return {**ratio(name, "", None, None, note=reason, at_most=1), "verdict": FAILED}


def unjudged(result):
    return result | {"ratio": None, "verdict": FAILED if result["verdict"] == FAILED else UNJUDGED}


def against_earlier(result, earlier):
    """Our figure beside the one that the same row last had, in the same kind of run."""
    same = "scenario", "name", "mode", "form", "machine"
    before = next((each for each in earlier if all(each[k] == result[k] for k in same)), None)
    if not (result["ours"] and before and before["ours"]):
        return unjudged(result) | {"base": None}
    base = before["ours"] | {"label": "the run before"}
    return unjudged(result) | {"base": base, "ratio": result["ours"]["median"] / base["median"]}


def is_comparison(result):
    return result["scenario"].startswith("compare/")


def lead(result):
    """How many times better than the peer, whichever way is better. None without a ratio."""
    if "limit" in result or not result["ratio"]:
        return None
    return result["ratio"] if "at_least" in result else 1 / result["ratio"]


def is_bad(result):
    return result["verdict"] in (MISSED, FAILED, NOT_WARM)


def merge(*runs):
    """A later run of a scenario replaces an earlier one of the same kind, on the same form."""
    merged = {}
    for run in runs:
        scenarios = {}
        for result in run:
            key = result["scenario"], result["mode"], result["form"]
            scenarios.setdefault(key, []).append(result)
        merged |= scenarios
    return [result for results in merged.values() for result in results]


def load(path):
    return json.loads(path.read_text()) if path.exists() else []


def save(path, results):
    draft = path.with_name(f"{path.name}.new")  # An interruption must not cost the earlier rows.
    draft.write_text(json.dumps(merge(load(path), results), indent=2) + "\n")
    draft.replace(path)


def _verdict(value, at_least=None, at_most=None):
    if value is None:
        return UNJUDGED
    return MET if (value <= at_most if at_least is None else value >= at_least) else MISSED
