"""A figure of kafkalite's own, and the fixed limit that it must keep to."""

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


def median_row(name, samples, at_most):
    return _timing(f"{name}, median", statistics.median(samples), samples, at_most)


def worst_row(name, samples, at_most):
    return _timing(f"{name}, worst", max(samples), samples, at_most)


def _timing(name, value, samples, at_most):
    rounded = [round(each, 3) for each in samples]
    return Row(name, round(value, 3), "s", at_most, f"of {len(samples)}", rounded)
