"""A benchmark's results, and their two printed forms."""

import json
import statistics
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Row:
    name: str
    value: float | None  # None if it cannot be measured here, for the reason in `note`
    unit: str
    at_most: float
    note: str = ""
    samples: list[float] = field(default_factory=list)

    @property
    def is_missed(self):
        return self.value is not None and self.value > self.at_most


def median_row(name, samples, at_most):
    return _timing(f"{name}, median", statistics.median(samples), samples, at_most)


def worst_row(name, samples, at_most):
    return _timing(f"{name}, worst", max(samples), samples, at_most)


def as_json(rows):
    return json.dumps([{**vars(row), "missed": row.is_missed} for row in rows], indent=2)


def as_line(row):
    if row.value is None:
        return f"{row.name:<58} not measured: {row.note}"
    value, bound = f"{row.value:g} {row.unit}", f"at most {row.at_most:g}"
    verdict = "MISSED" if row.is_missed else "met"
    return f"{row.name:<58} {value:>9}  {bound:<10} {verdict:<6}  {row.note}"


def _timing(name, value, samples, at_most):
    rounded = [round(each, 3) for each in samples]
    return Row(name, round(value, 3), "s", at_most, f"of {len(samples)}", rounded)
