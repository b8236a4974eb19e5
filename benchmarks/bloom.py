"""The link filter's memory and measured error at 10 million URLs, beside a Python set."""

import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

from benchmarks import print_table, resident_mb
from infoant.core.bloom import BloomFilter
from infoant.jobs.ledger.frontier import FILTER_ERROR_RATE
from infoant.sites.links import key_of

URLS = 10_000_000


def urls(section: str) -> Iterator[str]:
    return (f"https://www.example.org/{section}/{n}?page={n % 97}" for n in range(URLS))


def bytes_a_url(since_mb: float) -> str:
    grown = resident_mb(os.getpid()) - since_mb
    return f"{grown:,.0f} MB, {grown * 2**20 / URLS:.1f} bytes a URL"


def with_filter() -> str:
    before = resident_mb(os.getpid())
    bloom = BloomFilter(URLS, FILTER_ERROR_RATE)
    for url in urls("seen"):
        bloom.add(key_of(url))
    memory = bytes_a_url(before)
    errors = sum(key_of(url) in bloom for url in urls("other"))
    theory = bloom.expected_error_rate(URLS) * URLS
    return f"{memory}; {errors} of {URLS:,} other URLs taken for seen (theory: {theory:.0f})"


def with_set() -> str:
    before = resident_mb(os.getpid())
    seen = set(urls("seen"))
    assert len(seen) == URLS
    return bytes_a_url(before)


if __name__ == "__main__":
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as apart:
        runs = {"Bloom filter": apart.submit(with_filter), "Python set": apart.submit(with_set)}
        print_table({name: run.result() for name, run in runs.items()})
