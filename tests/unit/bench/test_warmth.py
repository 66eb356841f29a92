import pytest

from tests.bench import warmth


def passes(figures, jit_cores, key="records_per_s"):
    return [
        {key: figure, "beside": {"jit_cores": cores}}
        for figure, cores in zip(figures, jit_cores, strict=True)
    ]


@pytest.mark.parametrize(
    ("jit_cores", "warm"),
    [
        ([0.6, 0.5, 0.3, 0.04, 0.04, 0.04], True),
        ([0, 0, 0, 0.051, 0.051, 0.051], False),
        ([0, 0, 0, 0, 0.2, 0], False),  # one burst
        ([0, 0, 0, 0.5, 0.2, 0], False),  # only the last is quiet
    ],
)
def test_the_compilers_must_be_quiet(jit_cores, warm):
    assert warmth.is_warm(passes([100] * 6, jit_cores), "records_per_s") == warm


@pytest.mark.parametrize(
    ("rates", "warm"),
    [
        ([100, 104, 98, 103, 97, 105], True),
        ([10, 20, 40, 100, 101, 99, 100, 102, 98], True),
        ([100, 100, 100, 100, 150, 100], True),  # one lucky pass is no trend
        ([100, 102, 104, 106, 108, 110], False),
        ([100, 100, 100, 100, 130, 130], False),
        ([500, 100, 100, 100, 130, 130, 130], False),  # nor is a lucky pass long ago a plateau
        ([100] * 5, False),  # too few to tell
        ([], False),
    ],
)
def test_the_figure_must_have_stopped_improving(rates, warm):
    quiet = [0] * len(rates)
    assert warmth.is_warm(passes(rates, quiet), "records_per_s") == warm
    times = [1 / rate for rate in rates]
    assert warmth.is_warm(passes(times, quiet, "p50_ms"), "p50_ms") == warm
