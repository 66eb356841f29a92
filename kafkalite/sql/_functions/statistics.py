"""Aggregate functions that describe a distribution."""

import hashlib
import math
import operator
from fractions import Fraction
from typing import Any

from kafkalite.sql._functions.definitions import Binding, Section
from kafkalite.sql._values.compounds import hashable
from kafkalite.sql._values.numbers import divide_doubles
from kafkalite.sql._values.packing import pack

section = Section("Statistical aggregate functions", "aggregate")
Sums = list[Any]


class _Moments:
    """The state is a count, how many of those were not finite, and then some sums of products.

    A double is a whole number of some power of a half. The sums are kept as such, with that power
    last, so that they are exact: removing a table's row leaves no error behind, and the variance
    of large numbers that lie close together is not lost in their squares.
    """

    _degrees: tuple[int, ...]
    """For each sum, how many values are multiplied in its terms."""

    def __init__(self, call: Binding) -> None:
        pass

    def _terms(self, *values: int) -> tuple[int, ...]:
        raise NotImplementedError

    def _statistic(self, count: int, *sums: Fraction) -> float:
        raise NotImplementedError

    def initial(self) -> Sums:
        return [0] * (len(self._degrees) + 3)

    def add(self, state: Sums, *values: Any) -> Sums:
        return state if None in values else self.merge(state, self._of_one_row(values))

    def remove(self, state: Sums, *values: Any) -> Sums:
        if None in values:
            return state
        *sums, power = self._of_one_row(values)
        return self.merge(state, [*map(operator.neg, sums), power])

    def _of_one_row(self, values: tuple[Any, ...]) -> Sums:
        if not all(map(math.isfinite, values)):
            return [1, 1, *self.initial()[2:]]
        ratios = [value.as_integer_ratio() for value in values]
        scale = max(denominator for _, denominator in ratios)
        wholes = (numerator * (scale // denominator) for numerator, denominator in ratios)
        return [1, 0, *self._terms(*wholes), scale.bit_length() - 1]

    def merge(self, first: Sums, second: Sums) -> Sums:
        fine, coarse = (first, second) if first[-1] >= second[-1] else (second, first)
        shift = fine[-1] - coarse[-1]
        sums = zip(fine, coarse, (0, 0, *self._degrees), strict=False)
        return [*(a + (b << shift * degree) for a, b, degree in sums), fine[-1]]

    def result(self, state: Sums) -> float:
        count, not_finite, *sums, power = state
        if not_finite:
            return math.nan
        exact = (Fraction(s, 1 << power * d) for s, d in zip(sums, self._degrees, strict=True))
        try:
            return self._statistic(count, *exact)
        except OverflowError:
            return math.inf


@section("AVG(value BIGINT) -> DOUBLE", "AVG(value DOUBLE) -> DOUBLE")
class Average:
    """The mean of the values that are not NULL, or 0.0 if there are none.

    AVG(x) over 1, NULL, 2 gives 1.5
    """

    def __init__(self, call: Binding) -> None:
        pass

    def initial(self) -> Sums:
        return [0, 0]

    def add(self, state: Sums, value: Any) -> Sums:
        return state if value is None else [state[0] + 1, state[1] + value]

    def remove(self, state: Sums, value: Any) -> Sums:
        if value is None:
            return state
        return [state[0] - 1, state[1] - value] if state[0] > 1 else self.initial()

    def merge(self, first: Sums, second: Sums) -> Sums:
        return [first[0] + second[0], first[1] + second[1]]

    def result(self, state: Sums) -> Any:
        return state[1] / state[0] if state[0] else 0.0


@section("STDDEV_SAMP(value BIGINT) -> DOUBLE", "STDDEV_SAMP(value DOUBLE) -> DOUBLE")
class Variance(_Moments):
    """The sample variance, despite its name, as in ksqlDB. See STDDEV_SAMPLE.

    STDDEV_SAMP(x) over 1, 3, 5 gives 4.0
    """

    _degrees = (1, 2)

    def _terms(self, *values: int) -> tuple[int, ...]:
        return values[0], values[0] ** 2

    def _statistic(self, count: int, *sums: Fraction) -> float:
        total, squares = sums
        return float((squares - total * total / count) / (count - 1)) if count > 1 else 0.0


@section("STDDEV_SAMPLE(value BIGINT) -> DOUBLE", "STDDEV_SAMPLE(value DOUBLE) -> DOUBLE")
class Deviation(Variance):
    """The sample standard deviation, or 0.0 for fewer than two values.

    STDDEV_SAMPLE(x) over 1, 3, 5 gives 2.0
    """

    def _statistic(self, count: int, *sums: Fraction) -> float:
        return math.sqrt(super()._statistic(count, *sums))


@section("CORRELATION(x DOUBLE, y DOUBLE) -> DOUBLE")
class Correlation(_Moments):
    """Pearson's correlation, over the rows in which neither is NULL. NaN if one never varies.

    CORRELATION(x, 10 - x) over 1, 2, 4 gives -1.0
    """

    _degrees = (1, 1, 2, 2, 2)

    def _terms(self, *values: int) -> tuple[int, ...]:
        x, y = values
        return x, y, x * x, y * y, x * y

    def _statistic(self, count: int, *sums: Fraction) -> float:
        x, y, xx, yy, xy = sums
        together, apart = count * xy - x * y, (count * xx - x * x) * (count * yy - y * y)
        return math.sqrt(together**2 / apart) * (-1 if together < 0 else 1) if apart else math.nan


_MOST_EXACT = 1000
_INDEX_BITS = 13
_REGISTERS = 1 << _INDEX_BITS
_RANKS = 64 - _INDEX_BITS + 1


@section("COUNT_DISTINCT(value ANY) -> BIGINT")
class CountDistinct:
    """How many different values are not NULL.

    It is exact up to 1,000. Past that it is a HyperLogLog estimate, typically within 2%, so that a
    group never needs more than 8 KB.

    COUNT_DISTINCT(x) over 'a', 'b', NULL, 'a' gives 2
    """

    # The state is the count and some bytes: the values' 8-byte hashes, or else the registers.

    def __init__(self, call: Binding) -> None:
        pass

    def initial(self) -> Sums:
        return [0, b""]

    def add(self, state: Sums, value: Any) -> Sums:
        if value is None:
            return state
        return self._add_hash(state, hashlib.blake2b(pack(hashable(value)), digest_size=8).digest())

    def _add_hash(self, state: Sums, hash: bytes) -> Sums:
        count, data = state
        if len(data) == _REGISTERS:
            index, rank = _register(hash)
            if rank <= data[index]:
                return state
            return _estimated(data[:index] + bytes([rank]) + data[index + 1 :])
        if hash in data:
            return state
        if count < _MOST_EXACT:
            return [count + 1, data + hash]
        return _estimated(_registers(data + hash))

    def merge(self, first: Sums, second: Sums) -> Sums:
        small, large = sorted((first, second), key=lambda state: len(state[1]))
        if len(small[1]) == _REGISTERS:
            return _estimated(bytes(map(max, small[1], large[1])))
        for hash in _hashes(small[1]):
            large = self._add_hash(large, hash)
        return large

    def result(self, state: Sums) -> Any:
        return state[0]


def _hashes(data: bytes) -> list[bytes]:
    return [data[at : at + 8] for at in range(0, len(data), 8)]


def _register(hash: bytes) -> tuple[int, int]:
    """Which register a hash belongs to, and the place of the first 1 in its other bits."""
    rest, index = divmod(int.from_bytes(hash), _REGISTERS)
    return index, _RANKS - rest.bit_length()


def _registers(hashes: bytes) -> bytes:
    registers = bytearray(_REGISTERS)
    for index, rank in map(_register, _hashes(hashes)):
        registers[index] = max(registers[index], rank)
    return bytes(registers)


def _estimated(registers: bytes) -> Sums:
    """Flajolet's estimate, or while many registers are empty, one from the number of those."""
    empty = registers.count(0)
    estimate = _REGISTERS * math.log(divide_doubles(_REGISTERS, empty))
    if estimate > 3 * _REGISTERS:
        ranks = (rank for rank in range(_RANKS + 1) if rank in registers)
        harmonic = sum(registers.count(rank) / 2**rank for rank in ranks)
        estimate = 0.7213 / (1 + 1.079 / _REGISTERS) * _REGISTERS**2 / harmonic
    return [max(round(estimate), _MOST_EXACT + 1), registers]
