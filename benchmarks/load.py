"""The service under other loads: known hashes, latency, large jobs, and `run` beside one."""

import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from operator import truediv

from benchmarks import CORES, cpu_seconds, peak_mb, print_table, seconds_to_callback, spread
from benchmarks.corpus import Corpus
from benchmarks.crawl import service_for, with_rival
from benchmarks.servers import folder_in_memory, nginx, write_torrents
from infoant.soap.client import SoapClient
from tests.support import wait_for
from tests.support.databases import PostgreSQL
from tests.support.service import Service

BATCH, LARGEST = 20_000, 100_000
LATENCY, MANY_CONNECTIONS = 0.1, 256
CALLS, SMALL_JOBS = 200, 10
IDLE_SECONDS = 15

Figures = Iterator[tuple[str, float]]


def rate(service: Service, hashes: list[str], **database: object) -> float:
    return len(hashes) / seconds_to_callback(service, hashes, **database)


def idle_share(service: Service) -> float:
    time.sleep(2)
    workers = service.workers()
    before = sum(map(cpu_seconds, workers))
    time.sleep(IDLE_SECONDS)
    return (sum(map(cpu_seconds, workers)) - before) / len(workers) / IDLE_SECONDS


def throughput(url: str, hashes: list[str], postgresql: PostgreSQL) -> Figures:
    with service_for(url) as service:
        yield "sqlite", rate(service, hashes)
        yield "known", rate(service, hashes)
        yield "idle", idle_share(service)
    with service_for(f"{url}/after/{LATENCY}", MANY_CONNECTIONS) as service:
        yield "latency", rate(service, hashes)
        yield "memory", max(map(peak_mb, service.workers()))
    with service_for(url) as service, postgresql.database() as db:
        yield "postgresql", rate(service, hashes, **db.arguments)
    yield "ceiling", len(hashes) / with_rival("fetch", CORES, url, hashes).elapsed


def growth(url: str, hashes: list[str]) -> Figures:
    """A tenth of the largest batch into an empty catalogue, and again into a full one."""
    tenth = LARGEST // 10
    with service_for(url) as service:
        yield "tenth", rate(service, hashes[:tenth], dbname="small")
        yield "second tenth", rate(service, hashes[-tenth:], dbname="small")
        yield "largest", rate(service, hashes[:LARGEST])
        yield "into largest", rate(service, hashes[-tenth:])
        yield "memory", max(map(peak_mb, service.workers()))


def answers(url: str, hashes: list[str]) -> Figures:
    with service_for(url) as service:
        client = SoapClient(service.url)
        large, others = service.submit(hashes[:LARGEST]), iter(hashes[LARGEST:])
        wait_for(lambda: service.soap.status(large).stored)
        small = [[next(others) for _ in range(10)] for _ in range(SMALL_JOBS)]
        yield "small job", max(seconds_to_callback(service, each) for each in small)
        waits = []
        for number in range(CALLS):
            request = service.request(hashes[number * 100 : number * 100 + 100])
            began = time.monotonic()
            assert client.code("run", **request) == 0
            waits.append(time.monotonic() - began)
            time.sleep(0.05)
        assert not service.receiver.callbacks(large)
        yield "run", 1000 * statistics.quantiles(waits, n=100, method="inclusive")[-1]


def report(figures: dict[str, list[float]]) -> None:
    def rates(name: str) -> str:
        return spread(figures[name], ",.0f", " a second")

    def ratio(name: str, other: str) -> str:
        return spread(list(map(truediv, figures[name], figures[other])), ".2f", " times")

    print_table(
        {
            "Into SQLite": rates("sqlite"),
            "Into PostgreSQL": rates("postgresql"),
            "With 100 ms of latency": rates("latency"),
            "Hashes that are known": rates("known"),
            "libcurl, only fetching": rates("ceiling"),
            "`run` beside a large job, 99%": spread(figures["run"], ".0f", " ms"),
            "10 hashes beside 100,000, slowest": spread(figures["small job"], ".2f", " s"),
            "Time for each, with 10 times the batch": ratio("tenth", "largest"),
            "The same, with 10 times the catalogue": ratio("second tenth", "into largest"),
            "An idle worker's CPU": spread(figures["idle"], ".1%", ""),
            "Peak memory of a process": f"{max(figures['memory']):.0f} MB",
        }
    )


def main(rounds: int = 3) -> None:
    figures = defaultdict(list)
    with ExitStack() as stack:
        folder = stack.enter_context(folder_in_memory())
        hashes = write_torrents(folder, Corpus().torrents(LARGEST * 11 // 10))
        url = stack.enter_context(nginx(folder))
        postgresql = stack.enter_context(PostgreSQL(fsync=True))
        for _ in range(rounds):
            parts = throughput(url, hashes[:BATCH], postgresql)
            for part in (parts, growth(url, hashes), answers(url, hashes)):
                for name, value in part:
                    print(f"{name}: {value:,.2f}", file=sys.stderr)
                    figures[name].append(value)
    report(figures)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
