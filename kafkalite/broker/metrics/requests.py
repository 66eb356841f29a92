"""Clients' requests, counted by API. Labels come only from our own tables of APIs and errors."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import trio
from prometheus_client.core import Metric

from kafkalite.broker.api.produce import WaitingProduce
from kafkalite.broker.metrics.families import Durations, counter, histogram
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.fields import Array
from kafkalite.protocol.parts import Part


class _Traffic:
    def __init__(self) -> None:
        self.requests = self.bytes_in = self.bytes_out = self.throttled_ms = 0
        self.durations = Durations()
        self.errors: Counter[int] = Counter()

    def answered(self, began: float, response: object, reply: list[Part]) -> None:
        self.durations.add(trio.current_time() - began)
        if response is not None:
            self.bytes_out += sum(map(len, reply))
            self.throttled_ms += getattr(response, "throttle_time_ms", 0)
            _count_errors(response, self.errors)


class RequestMeter:
    def __init__(self) -> None:
        self._traffic: defaultdict[str, _Traffic] = defaultdict(_Traffic)

    def record(self, api: str, size: int, began: float, response: object, reply: object) -> None:
        """`response` is what the handler returned, and `reply` is what goes to the pipeline."""
        traffic = self._traffic[api]
        traffic.requests += 1
        traffic.bytes_in += 4 + size
        if isinstance(reply, WaitingProduce):
            reply.on_answer = partial(traffic.answered, began)
        else:
            traffic.answered(began, response, reply if isinstance(reply, list) else [])

    def families(self) -> Iterator[Metric]:
        apis: dict[tuple[str, ...], _Traffic] = {(a,): t for a, t in sorted(self._traffic.items())}

        def by_api(name: str, doc: str, read: Callable[[_Traffic], float]) -> Metric:
            return counter(name, doc, {api: read(each) for api, each in apis.items()}, ["api"])

        yield by_api("requests", "Requests handled.", lambda t: t.requests)
        yield by_api("request_bytes", "Bytes in from clients.", lambda t: t.bytes_in)
        yield by_api("response_bytes", "Bytes out to clients.", lambda t: t.bytes_out)
        yield by_api("throttle_seconds", "Waits for quotas.", lambda t: t.throttled_ms / 1000)
        yield histogram(
            "request_duration_seconds",
            "From taking up a request until its reply is ready to send.",
            {api: each.durations for api, each in apis.items()},
            ["api"],
        )
        errors: Counter[tuple[str, ...]] = Counter()
        for api, each in apis.items():
            for code, count in each.errors.items():
                errors[*api, ErrorCode.from_wire(code).name] += count
        yield counter("request_errors", "Error codes in replies.", errors, ["api", "error"])


def _count_errors(message: Any, errors: Counter[int]) -> None:
    codes, arrays = _places_of_errors(message.__class__)
    for name in codes:
        if code := getattr(message, name):
            errors[code] += 1
    for name in arrays:
        for element in getattr(message, name) or ():
            _count_errors(element, errors)


@cache
def _places_of_errors(message: type) -> tuple[list[str], list[str]]:
    """The fields that are error codes, and the arrays that have some further down."""
    codes, arrays = [], []
    for field in dataclasses.fields(message):
        kind = field.metadata["kind"]
        if field.name.endswith("error_code"):
            codes.append(field.name)
        elif (
            isinstance(kind, Array)
            and isinstance(kind.element, type)
            and any(_places_of_errors(kind.element))
        ):
            arrays.append(field.name)
    return codes, arrays
