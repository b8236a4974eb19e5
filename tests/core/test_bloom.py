import math

import pytest

from infoant.core.bloom import BloomFilter, RecentKeys


def keys(prefix, count):
    return (b"%s %d" % (prefix, n) for n in range(count))


@pytest.mark.parametrize(
    ("error_rate", "filled"), [(0.1, 1), (0.01, 1), (0.003, 1), (0.01, 0.7), (0.01, 2)]
)
def test_the_measured_error_rate_is_that_of_theory(error_rate, filled):
    capacity, trials = 20_000, 60_000
    bloom, count = BloomFilter(capacity, error_rate), int(capacity * filled)
    for key in keys(b"in", count):
        bloom.add(key)
    assert all(key in bloom for key in keys(b"in", count))

    theory = (1 - math.exp(-count / bloom.slice_bits)) ** bloom.slices
    errors = sum(key in bloom for key in keys(b"out", trials))
    assert abs(errors - theory * trials) < 4 * math.sqrt(theory * trials) + 0.03 * theory * trials
    assert bloom.expected_error_rate(count) == pytest.approx(theory, rel=0.01)
    assert 0.95 * error_rate < bloom.expected_error_rate(capacity) <= error_rate


def test_its_size_is_near_the_least_possible():
    least = 100_000 * -math.log(1e-6) / math.log(2) ** 2 / 8
    assert least <= BloomFilter(100_000, 1e-6).size_in_bytes < 1.01 * least


def test_recent_keys_keeps_the_latest_and_forgets_the_oldest():
    recent = RecentKeys(1000, 1e-6)
    for key in keys(b"k", 3500):
        recent.add(key)
    assert [n for n, key in enumerate(keys(b"k", 3500)) if key in recent] == list(range(2000, 3500))
