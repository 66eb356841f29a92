"""Short ways to make prometheus-client's metric families, all under one prefix.

Its live `Counter` and `Histogram` take a lock for each change. One loop needs none, so counts are
plain numbers until a scrape asks for them.
"""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from itertools import accumulate

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

# One number, or one for each combination of the labels' values.
Values = float | Mapping[tuple[str, ...], float]

_PREFIX = "kafkalite_"
_BOUNDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0)


class Durations:
    def __init__(self) -> None:
        self.counts = [0] * (len(_BOUNDS) + 1)
        self.total = 0.0

    def add(self, seconds: float) -> None:
        self.counts[bisect_left(_BOUNDS, seconds)] += 1
        self.total += seconds


def gauge(name: str, doc: str, values: Values, labels: Sequence[str] = ()) -> Metric:
    return _fill(GaugeMetricFamily(_PREFIX + name, doc, labels=labels), values)


def counter(name: str, doc: str, values: Values, labels: Sequence[str] = ()) -> Metric:
    return _fill(CounterMetricFamily(_PREFIX + name, doc, labels=labels), values)


def _fill(family: GaugeMetricFamily | CounterMetricFamily, values: Values) -> Metric:
    for key, value in values.items() if isinstance(values, Mapping) else [((), values)]:
        family.add_metric(key, value)
    return family


def histogram(
    name: str, doc: str, values: Mapping[tuple[str, ...], Durations], labels: Sequence[str] = ()
) -> Metric:
    family = HistogramMetricFamily(_PREFIX + name, doc, labels=labels)
    bounds = [*map(str, _BOUNDS), "+Inf"]
    for key, durations in values.items():
        buckets = list(zip(bounds, accumulate(durations.counts), strict=True))
        family.add_metric(key, buckets, durations.total)
    return family
